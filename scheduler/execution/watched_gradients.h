#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "devices/device.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// The gradients that one backward pass found for `Op::watch` nodes.
class WatchedGradients {
 public:
  /// Copies out the rows of `values`, each of which has its `WatcherId` as its data.
  void read(Recorder& recorder, const Code& code, std::span<const ValueId> values,
            DeviceContext& context);
  /// Gives zeros to the watchers that `loss` depends on, but through none of their rows.
  void add_zeros(Recorder& recorder, NodeId loss);
  /// Adds to the gradients that are kept, and then calls the hooks.
  void deliver(Watchers& watchers);

 private:
  // The latest first, which is the order in which a gradient reaches them.
  std::map<WatcherId, Tensor, std::greater<>> by_watcher_;
};

}  // namespace copse::detail
