#pragma once

#include <functional>
#include <optional>

#include "runtime/tape/types.h"

namespace copse::detail {

using WatcherId = Id<struct WatcherTag>;

/// Receives the gradient of an `Op::watch` node, for `retain_grad`, `with_grad` or `on_grad`.
struct Watcher {
  TypeId type;
  std::function<void(const Tensor&)> hook;  ///< If there is none, `gradient` keeps the sum.
  std::optional<Tensor> gradient;
};

using Watchers = IdVector<WatcherId, Watcher>;

}  // namespace copse::detail
