#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <copse/communicator.h>
#include <copse/expr.h>
#include <copse/parameter_set.h>

namespace copse {

/// Trains one model on several ranks, each of which takes a share of every batch. All ranks get the
/// same gradients, so their optimizers keep their weights equal. See docs/guides/training.md.
///
/// If a collective call throws on one rank, the job must end, since the others wait for it. It
/// keeps the parameters and the group alive, and making or calling one counts as a write to the
/// parameters.
class DataParallel {
 public:
  /// Gives every rank the values of rank 0. Collective. Throws on all ranks if their parameters'
  /// names or shapes differ.
  DataParallel(const ParameterSet& parameters, const Communicator& ranks);
  DataParallel(DataParallel&&) noexcept;
  DataParallel& operator=(DataParallel&&) noexcept;
  ~DataParallel();

  /// The positions, in order, of this rank's samples in a batch. `sizes` has the work of each, such
  /// as its number of nodes, and the ranks get about equal totals. A share may be empty.
  std::vector<Index> share(std::span<const Index> sizes) const;

  /// Runs the backward pass of `sum(losses) / samples`, for one-element losses of one graph, and
  /// then replaces each gradient by its sum over the ranks. Returns that loss summed likewise.
  /// Collective, also where `losses` is empty. `samples` is the size of the whole batch. A second
  /// call before the optimizer's step throws. To accumulate, call `Expr::backward` for all but the
  /// last part.
  double backward(std::span<const Expr> losses, Index samples);
  /// The same for a backward pass of your own, such as a call of `parallel_backward`. `pass` must
  /// run at most one, and returns this rank's part of the loss.
  double sum_over_ranks(const std::function<double()>& pass);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace copse
