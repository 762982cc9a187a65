#pragma once

#include <functional>
#include <map>
#include <optional>

#include <copse/tensor.h>

#include "runtime/ir/ids.h"

namespace copse::detail {

using WatcherId = Id<struct WatcherTag>;

/// Receives the gradient of an `Op::watch` node, for `retain_grad`, `with_grad` or `on_grad`.
struct Watcher {
  NodeId node;
  std::function<void(const Tensor&)> hook;  ///< If there is none, `gradient` keeps the sum.
  std::optional<Tensor> gradient;
};

using Watchers = IdVector<WatcherId, Watcher>;

/// Each is shown its node's value at the end of the round that computes it, and asks for no round.
/// The node must be one that no cell can hold, such as a sum of rows.
using ValueHooks = std::map<NodeId, std::function<void(const Tensor&)>>;

}  // namespace copse::detail
