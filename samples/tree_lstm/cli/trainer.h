#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <copse/data_parallel.h>
#include <copse/kfac.h>
#include <copse/optimizer.h>

#include "samples/tree_lstm/cli/evaluate.h"
#include "samples/tree_lstm/cli/training_state.h"
#include "samples/tree_lstm/model/model.h"

namespace tree_lstm {

/// What one call of `Trainer::run_epoch` did.
struct EpochResult {
  std::optional<double> loss;  ///< The epoch's mean per tree. Empty if it was interrupted.
  std::vector<Index> trees_per_rank;
  double bytes_per_step = 0;  ///< Sent by this rank.
};

/// Trains a model epoch by epoch, and keeps the weights of the best. Every rank must make the same
/// calls.
class Trainer {
 public:
  /// Continues from `state`, whose seed the executor must have. `dev` may be empty.
  Trainer(copse::Executor& executor, const copse::Communicator& ranks, Model& model,
          TrainingState state, std::vector<Example> train, std::vector<Example> dev);

  /// Trains on the trees that the next epoch has left. It ends early, between two batches, if
  /// `must_stop` holds on any rank.
  EpochResult run_epoch(const std::function<bool()>& must_stop);
  /// Scores the epoch just run. It becomes the best if it beats the others on the dev roots, or if
  /// there are no dev trees.
  Score validate_epoch();

  Index epoch() const { return state_.epoch; }
  Index best_epoch() const { return state_.best_epoch; }
  const copse::TensorMap& best_weights() const { return state_.best_weights; }
  TrainingState state() const;

 private:
  std::vector<Index> sizes_of(std::span<const Index> trees) const;
  std::vector<Index> local_shard(std::span<const Index> batch) const;
  double take_step(std::span<const Index> own_trees, Index batch_size);
  void check_final_weights();
  bool on_any_rank(bool condition) const;
  Score score_dev() { return evaluate(executor_, model_, dev_, state_.config.batch, ranks_); }

  copse::Executor& executor_;
  copse::Communicator ranks_;
  Model& model_;
  TrainingState state_;  // Without `moments` and `curvature`, which the optimizers hold.
  copse::DataParallel parallel_;
  copse::Optimizer optimizer_;
  std::optional<copse::Kfac> kfac_;
  std::vector<Example> train_;
  std::vector<Example> dev_;
  std::optional<double> best_accuracy_;
};

}  // namespace tree_lstm
