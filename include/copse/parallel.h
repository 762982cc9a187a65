#pragma once

// Records, plans and runs a batch on all of an executor's threads. See docs/guides/threads.md.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <copse/executor.h>

namespace copse {

/// The functions below cut a batch into *groups* of consecutive samples. Each group has a graph of
/// its own, and one thread records it.
struct ParallelOptions {
  /// The work of each sample, such as its number of nodes, so that groups get about equal totals.
  /// If it is empty, they get equal numbers of samples.
  std::span<const Index> sizes;
  /// The least mean size of a group, since small groups batch worse. 0 means
  /// 12 on the CPU, and 64 on a GPU.
  Index samples_per_group = 0;
  /// See `Graph::set_random_step`. Without it, each call takes the executor's next step.
  std::optional<std::uint32_t> random_step;
};

/// Calls `sample(graph, i)` for each `i` below `count`, as sample `i`, and returns the values of
/// each call's outputs. The calls come from several threads at once, so they must not change what
/// they share. They may read values, as in `for_each_sample`, but not run a backward pass.
///
/// If groups throw, the exception of the one with the lowest samples reaches the caller, once all
/// that have started have ended.
std::vector<std::vector<Tensor>> parallel_infer(
    Executor& executor, Index count, const std::function<std::vector<Expr>(Graph&, Index)>& sample,
    const ParallelOptions& options = {}, CallSite site = {});

/// Likewise for training: each call returns a loss with one element. It adds the gradient of their
/// sum to the parameters' gradients, and returns that sum. Each loss counts as a float32. If a
/// sample fails, it adds nothing.
///
/// The groups do not depend on the number of threads, so neither does any bit of the results.
double parallel_backward(Executor& executor, Index count,
                         const std::function<Expr(Graph&, Index)>& loss,
                         const ParallelOptions& options = {}, CallSite site = {});

}  // namespace copse
