#include "samples/tree_lstm/trainer.h"

#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "samples/common/batches.h"
#include "samples/common/progress_bar.h"
#include "samples/tree_lstm/errors.h"
#include "samples/tree_lstm/finite.h"

namespace tree_lstm {
namespace {

copse::Optimizer make_optimizer(copse::Executor& executor, Model& model, const Recipe& recipe) {
  const auto make = [&](const auto& method) {
    copse::Optimizer optimizer(executor, model.parameters(), method, {.l2 = recipe.l2});
    optimizer.exclude_from_decay(model.embeddings());
    return optimizer;
  };
  if (recipe.method == Method::sgd) return make(copse::Sgd{recipe.learning_rate, recipe.momentum});
  if (recipe.method == Method::adam) return make(copse::Adam{recipe.learning_rate});
  return make(copse::Adagrad{recipe.learning_rate});
}

/// The standard fixes the numbers of this generator, but not what `std::shuffle` does with them.
std::vector<std::uint32_t> shuffled_order(std::size_t count, std::uint64_t seed, Index epoch) {
  std::seed_seq sequence{seed, seed >> 32, static_cast<std::uint64_t>(epoch)};
  std::mt19937_64 random(sequence);
  std::vector<std::uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t left = count; left > 1; --left)
    std::swap(order[left - 1], order[random() % left]);
  return order;
}

/// What ranks epochs: accuracy at the roots, or at all nodes if no root has a label.
std::optional<double> merit(const Score& score) {
  return (score.roots.total > 0 ? score.roots : score.nodes).accuracy();
}

}  // namespace

Trainer::Trainer(copse::Executor& executor, Model& model, TrainingState state,
                 std::vector<Example> train, std::vector<Example> dev)
    : executor_(executor),
      model_(model),
      recipe_(state.recipe),
      optimizer_(make_optimizer(executor, model, recipe_)),
      train_(std::move(train)),
      dev_(std::move(dev)),
      epoch_(state.epoch),
      random_step_(state.random_step),
      best_epoch_(state.best_epoch),
      best_weights_(std::move(state.best_weights)) {
  const copse::TensorMap latest = model.parameters().state();
  if (best_weights_.empty()) best_weights_ = latest;
  if (epoch_ == 0) return;

  optimizer_.load(state.moments);
  // A resumed run may have other dev trees, so the mark to beat is measured again.
  model.parameters().load(best_weights_);
  best_accuracy_ = merit(score_dev());
  model.parameters().load(latest);
}

double Trainer::run_epoch() {
  ++epoch_;
  const std::vector<std::uint32_t> order = shuffled_order(train_.size(), recipe_.seed, epoch_);
  const std::string title = fmt::format("epoch {}", epoch_);
  samples::ProgressBar bar(title, std::ssize(order));
  double loss = 0;
  for (const auto batch : samples::batches(order, recipe_.batch)) {
    loss += blaming(title, [&] { return run_batch(batch); }) * static_cast<double>(batch.size());
    bar.advance(std::ssize(batch));
  }
  // No later batch has shown what the last step did, and these weights are about to be saved.
  for (const copse::Parameter& weights : model_.parameters()) {
    if (!is_finite(weights.value()))
      fail(title, "'{}' is not finite; lower --learning-rate", weights.name());
  }
  return loss / static_cast<double>(order.size());
}

/// Takes one step, and returns the mean loss per tree before it.
float Trainer::run_batch(std::span<const std::uint32_t> trees) {
  copse::Graph graph(executor_);
  // The step and the tree key the dropout masks, so a resumed run draws the same ones.
  graph.set_random_step(random_step_++);
  losses_.clear();
  for (const std::uint32_t tree : trees) {
    graph.begin_sample(tree);
    model_.add_losses(graph, train_[tree], recipe_.dropout, losses_);
  }
  if (losses_.empty()) return 0;

  const copse::Expr loss = copse::sum(losses_) / static_cast<float>(trees.size());
  loss.backward();
  const float value = loss.item();
  if (!std::isfinite(value)) throw copse::Error("the loss is not finite; lower --learning-rate");
  optimizer_.step();
  return value;
}

Score Trainer::judge_epoch() {
  const Score score = score_dev();
  if (dev_.empty() || merit(score) > best_accuracy_) {
    best_accuracy_ = merit(score);
    best_epoch_ = epoch_;
    best_weights_ = model_.parameters().state();
  }
  return score;
}

TrainingState Trainer::state() const {
  TrainingState state{recipe_, epoch_, random_step_, optimizer_.state(), best_epoch_};
  if (best_epoch_ != epoch_) state.best_weights = best_weights_;
  return state;
}

}  // namespace tree_lstm
