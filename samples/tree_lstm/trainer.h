#pragma once

#include <optional>
#include <span>
#include <vector>

#include <copse/optimizer.h>

#include "samples/tree_lstm/evaluate.h"
#include "samples/tree_lstm/model.h"
#include "samples/tree_lstm/training_state.h"

namespace tree_lstm {

/// Trains a model epoch by epoch, and keeps the weights of the best.
class Trainer {
 public:
  /// Goes on from `state`. The executor's seed must be the recipe's. `dev` may be empty.
  Trainer(copse::Executor& executor, Model& model, TrainingState state, std::vector<Example> train,
          std::vector<Example> dev);

  /// Trains on every tree once, and returns the mean loss per tree.
  double run_epoch();
  /// Scores the epoch just run. It becomes the best if it beats the others on the dev roots, or if
  /// there are no dev trees.
  Score judge_epoch();

  Index epoch() const { return epoch_; }
  Index best_epoch() const { return best_epoch_; }
  const copse::TensorMap& best_weights() const { return best_weights_; }
  TrainingState state() const;

 private:
  float run_batch(std::span<const std::uint32_t> trees);
  Score score_dev() { return evaluate(executor_, model_, dev_, recipe_.batch); }

  copse::Executor& executor_;
  Model& model_;
  Recipe recipe_;
  copse::Optimizer optimizer_;
  std::vector<Example> train_;
  std::vector<Example> dev_;
  std::vector<copse::Expr> losses_;

  Index epoch_;
  std::uint32_t random_step_;
  Index best_epoch_;
  copse::TensorMap best_weights_;
  std::optional<double> best_accuracy_;
};

}  // namespace tree_lstm
