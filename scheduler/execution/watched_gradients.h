#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "devices/device.h"

namespace copse::detail {

/// The gradients that one backward pass found for `Op::watch` nodes.
class WatchedGradients {
 public:
  /// Copies out the rows of `values`, whose data are their watchers.
  void read(Tape& tape, const Code& code, std::span<const ValueId> values, DeviceContext& context);
  /// Adds to the gradients that are kept, and then calls the hooks.
  void deliver(std::vector<Watcher>& watchers);

 private:
  std::map<std::uint32_t, Tensor, std::greater<>> by_watcher_;
};

}  // namespace copse::detail
