#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <copse/optimizer.h>
#include <copse/parallel.h>

namespace bench {

/// Records and runs a batch on all threads, and returns the sum of the samples' losses. With an
/// optimizer, it trains on that sum.
inline double run_in_groups(copse::Executor& executor, std::optional<copse::Optimizer>& optimizer,
                            copse::Index count,
                            const std::function<copse::Expr(copse::Graph&, copse::Index)>& loss,
                            std::span<const copse::Index> sizes = {}) {
  double total = 0;
  if (optimizer) {
    total = parallel_backward(executor, count, loss, {sizes});
    optimizer->step();
    return total;
  }
  const auto outputs = [&](copse::Graph& graph, copse::Index i) {
    return std::vector{loss(graph, i)};
  };
  for (const auto& values : parallel_infer(executor, count, outputs, {sizes})) {
    total += values.front().item();
  }
  return total;
}

}  // namespace bench
