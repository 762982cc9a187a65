#include "samples/tree_lstm/cli/trainer.h"

#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "samples/common/batches.h"
#include "samples/common/progress_bar.h"
#include "samples/tree_lstm/cli/errors.h"
#include "samples/tree_lstm/cli/finite.h"

namespace tree_lstm {
namespace {

copse::Optimizer make_optimizer(copse::Executor& executor, Model& model, const Recipe& recipe) {
  const auto make = [&](const auto& method) {
    copse::Optimizer optimizer(executor, model.parameters(), method, {.l2 = recipe.l2});
    optimizer.exclude_from_decay(model.embeddings());
    return optimizer;
  };
  if (recipe.method == Method::adam) return make(copse::Adam{recipe.learning_rate});
  if (recipe.method == Method::adagrad) return make(copse::Adagrad{recipe.learning_rate});
  return make(copse::Sgd{recipe.learning_rate, recipe.momentum});
}

copse::KfacOptions kfac_options(const Recipe& recipe) {
  return {.input_damping = {recipe.damping}, .error_damping = {recipe.damping}};
}

/// The standard fixes the numbers of this generator, but not what `std::shuffle` does with them.
std::vector<std::uint32_t> shuffled_order(std::size_t count, std::uint64_t seed, Index epoch) {
  std::seed_seq sequence{seed, seed >> 32, static_cast<std::uint64_t>(epoch)};
  std::mt19937_64 random(sequence);
  std::vector<std::uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t left = count; left > 1; --left) {
    std::swap(order[left - 1], order[random() % left]);
  }
  return order;
}

/// What ranks epochs: accuracy at the roots, or at all nodes if no root has a label.
std::optional<double> merit(const Score& score) {
  return (score.roots.total > 0 ? score.roots : score.nodes).accuracy();
}

}  // namespace

Trainer::Trainer(copse::Executor& executor, const copse::Communicator& ranks, Model& model,
                 TrainingState state, std::vector<Example> train, std::vector<Example> dev)
    : executor_(executor),
      ranks_(ranks),
      model_(model),
      state_(std::move(state)),
      parallel_(model.parameters(), ranks),
      optimizer_(make_optimizer(executor, model, state_.recipe)),
      train_(std::move(train)),
      dev_(std::move(dev)) {
  if (state_.recipe.method == Method::kfac) {
    kfac_.emplace(executor, model.parameters(), kfac_options(state_.recipe), ranks);
  }
  const copse::TensorMap latest = model.parameters().state();
  if (state_.best_weights.empty()) state_.best_weights = latest;
  if (state_.epoch == 0 && state_.trees_done == 0) return;

  optimizer_.load(std::exchange(state_.moments, {}));
  if (kfac_) kfac_->load(std::exchange(state_.curvature, {}));
  if (state_.epoch == 0) return;
  // A resumed run may have other dev trees, so the mark to beat is measured again.
  model.parameters().load(state_.best_weights);
  best_accuracy_ = merit(score_dev());
  model.parameters().load(latest);
}

Stint Trainer::run_epoch(const std::function<bool()>& must_stop) {
  const std::string title = fmt::format("epoch {}", state_.epoch + 1);
  std::vector<std::uint32_t> order =
      shuffled_order(train_.size(), state_.recipe.seed, state_.epoch + 1);
  order.erase(order.begin(), order.begin() + std::min(state_.trees_done, std::ssize(order)));
  samples::ProgressBar bar(title, std::ssize(order));
  std::vector<double> trees_per_rank(ranks_.size());
  const std::size_t bytes_before = ranks_.bytes_sent();
  double steps = 0;
  for (const auto batch : samples::batches(order, state_.recipe.batch)) {
    if (holds_anywhere(must_stop())) break;
    const std::vector<std::uint32_t> own = own_share(batch);
    const double loss = blaming(title, [&] { return take_step(own, std::ssize(batch)); });
    state_.loss_so_far += loss * static_cast<double>(batch.size());
    state_.trees_done += std::ssize(batch);
    trees_per_rank[ranks_.rank()] += static_cast<double>(own.size());
    bar.advance(std::ssize(batch));
    ++steps;
  }
  blaming(title, [&] { check_last_step(); });

  Stint stint{.bytes_per_step =
                  static_cast<double>(ranks_.bytes_sent() - bytes_before) / std::max(steps, 1.0)};
  ranks_.sum(trees_per_rank);
  stint.trees_per_rank.assign(trees_per_rank.begin(), trees_per_rank.end());
  if (state_.trees_done >= std::ssize(train_)) {
    stint.loss = std::exchange(state_.loss_so_far, 0) /
                 static_cast<double>(std::exchange(state_.trees_done, 0));
    ++state_.epoch;
  }
  return stint;
}

std::vector<std::uint32_t> Trainer::own_share(std::span<const std::uint32_t> batch) const {
  std::vector<Index> sizes;
  for (const std::uint32_t tree : batch) sizes.push_back(train_[tree].tree.size());
  std::vector<std::uint32_t> own;
  for (const Index position : parallel_.share(sizes)) own.push_back(batch[position]);
  return own;
}

/// Returns the whole batch's mean loss per tree before the step.
double Trainer::take_step(std::span<const std::uint32_t> own_trees, Index batch_size) {
  copse::Graph graph(executor_);
  // The step and the tree key the dropout masks, so a resumed run, or any rank, draws the same
  // ones.
  graph.set_random_step(state_.random_step++);
  losses_.clear();
  for (const std::uint32_t tree : own_trees) {
    graph.begin_sample(tree);
    model_.add_losses(graph, train_[tree], state_.recipe.dropout, losses_);
  }
  const double loss = parallel_.backward(losses_, batch_size);
  if (!std::isfinite(loss)) throw copse::Error("the loss is not finite; lower --learning-rate");
  if (kfac_) kfac_->precondition(batch_size, state_.recipe.learning_rate);
  optimizer_.step();
  return loss;
}

// No later batch has shown what it did, and these weights are about to be saved.
void Trainer::check_last_step() {
  optimizer_.gradient_norm();
  for (const copse::Parameter& weights : model_.parameters()) {
    if (!is_finite(weights.value())) {
      throw copse::Error(fmt::format("'{}' is not finite; lower --learning-rate", weights.name()));
    }
  }
}

bool Trainer::holds_anywhere(bool here) const {
  double count = here ? 1 : 0;
  ranks_.sum({&count, 1});
  return count > 0;
}

Score Trainer::judge_epoch() {
  const Score score = score_dev();
  if (dev_.empty() || merit(score) > best_accuracy_) {
    best_accuracy_ = merit(score);
    state_.best_epoch = state_.epoch;
    state_.best_weights = model_.parameters().state();
  }
  return score;
}

TrainingState Trainer::state() const {
  TrainingState state = state_;
  state.moments = optimizer_.state();
  if (kfac_) state.curvature = kfac_->state();
  if (state.best_epoch == state.epoch && state.trees_done == 0) state.best_weights.clear();
  return state;
}

}  // namespace tree_lstm
