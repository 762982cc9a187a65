#include "samples/tree_lstm/cli/trainer.h"

#include <cmath>
#include <utility>

#include <copse/parallel.h>
#include <copse/training.h>

#include "samples/common/progress_bar.h"
#include "samples/tree_lstm/cli/errors.h"
#include "samples/tree_lstm/cli/finite.h"

namespace tree_lstm {
namespace {

copse::Optimizer make_optimizer(copse::Executor& executor, Model& model,
                                const Hyperparameters& config) {
  const auto make = [&](const auto& method) {
    copse::Optimizer optimizer(executor, model.parameters(), method, {.l2 = config.l2});
    optimizer.exclude_from_decay(model.embeddings());
    return optimizer;
  };
  if (config.method == Method::adam) return make(copse::Adam{config.learning_rate});
  if (config.method == Method::adagrad) return make(copse::Adagrad{config.learning_rate});
  return make(copse::Sgd{config.learning_rate, config.momentum});
}

copse::KfacOptions kfac_options(const Hyperparameters& config) {
  return {.input_damping = {config.damping}, .error_damping = {config.damping}};
}

/// What picks the best epoch: accuracy at the roots, or at all nodes if no root has a label.
std::optional<double> validation_accuracy(const Score& score) {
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
      optimizer_(make_optimizer(executor, model, state_.config)),
      train_(std::move(train)),
      dev_(std::move(dev)) {
  if (state_.config.method == Method::kfac) {
    kfac_.emplace(executor, model.parameters(), kfac_options(state_.config), ranks);
  }
  const copse::TensorMap latest = model.parameters().state();
  if (state_.best_weights.empty()) state_.best_weights = latest;
  if (state_.epoch == 0 && state_.trees_done == 0) return;

  optimizer_.load(std::exchange(state_.moments, {}));
  if (kfac_) kfac_->load(std::exchange(state_.curvature, {}));
  if (state_.epoch == 0) return;
  // A resumed run may have other dev trees, so the best weights are scored again.
  model.parameters().load(state_.best_weights);
  best_accuracy_ = validation_accuracy(score_dev());
  model.parameters().load(latest);
}

EpochResult Trainer::run_epoch(const std::function<bool()>& must_stop) {
  const std::string title = fmt::format("epoch {}", state_.epoch + 1);
  std::vector<Index> order =
      copse::training::shuffled_order(std::ssize(train_), state_.config.seed, state_.epoch + 1);
  order.erase(order.begin(), order.begin() + std::min(state_.trees_done, std::ssize(order)));
  samples::ProgressBar bar(title, std::ssize(order));
  std::vector<double> trees_per_rank(ranks_.size());
  const std::size_t bytes_before = ranks_.bytes_sent();
  double steps = 0;
  for (const auto batch : copse::training::batches(order, state_.config.batch)) {
    if (on_any_rank(must_stop())) break;
    const std::vector<Index> own = local_shard(batch);
    const double loss =
        with_error_context(title, [&] { return take_step(own, std::ssize(batch)); });
    state_.loss_so_far += loss * static_cast<double>(batch.size());
    state_.trees_done += std::ssize(batch);
    trees_per_rank[ranks_.rank()] += static_cast<double>(own.size());
    bar.advance(std::ssize(batch));
    ++steps;
  }
  with_error_context(title, [&] { check_final_weights(); });

  EpochResult result{.bytes_per_step = static_cast<double>(ranks_.bytes_sent() - bytes_before) /
                                       std::max(steps, 1.0)};
  ranks_.sum(trees_per_rank);
  result.trees_per_rank.assign(trees_per_rank.begin(), trees_per_rank.end());
  if (state_.trees_done >= std::ssize(train_)) {
    result.loss = std::exchange(state_.loss_so_far, 0) /
                  static_cast<double>(std::exchange(state_.trees_done, 0));
    ++state_.epoch;
  }
  return result;
}

std::vector<Index> Trainer::sizes_of(std::span<const Index> trees) const {
  std::vector<Index> sizes;
  for (const Index tree : trees) sizes.push_back(train_[tree].tree.size());
  return sizes;
}

std::vector<Index> Trainer::local_shard(std::span<const Index> batch) const {
  std::vector<Index> own;
  for (const Index position : parallel_.share(sizes_of(batch))) own.push_back(batch[position]);
  return own;
}

/// Returns the whole batch's mean loss per tree before the step.
double Trainer::take_step(std::span<const Index> own_trees, Index batch_size) {
  const auto share_of_loss = [&](copse::Graph& graph, Index i) {
    // Dropout masks depend on the step and the tree's index, so they stay the same in a resumed run
    // and on any number of ranks.
    graph.begin_sample(static_cast<std::uint32_t>(own_trees[i]));
    return model_.loss(graph, train_[own_trees[i]], state_.config.dropout) /
           static_cast<float>(batch_size);
  };
  const std::vector<Index> sizes = sizes_of(own_trees);
  const double loss = parallel_.sum_over_ranks([&] {
    return parallel_backward(executor_, std::ssize(own_trees), share_of_loss,
                             {.sizes = sizes, .random_step = state_.random_step++});
  });
  if (!std::isfinite(loss)) throw copse::Error("the loss is not finite; lower --learning-rate");
  if (kfac_) kfac_->precondition(batch_size, state_.config.learning_rate);
  optimizer_.step();
  return loss;
}

// A step that makes a weight non-finite normally shows in the next batch's loss. The last step has
// no next batch, and its weights are about to be saved.
void Trainer::check_final_weights() {
  optimizer_.gradient_norm();  // On a GPU, this waits for the step and throws its error.
  for (const copse::Parameter& weights : model_.parameters()) {
    if (!is_finite(weights.value())) {
      throw copse::Error(fmt::format("'{}' is not finite; lower --learning-rate", weights.name()));
    }
  }
}

bool Trainer::on_any_rank(bool condition) const {
  double count = condition ? 1 : 0;
  ranks_.sum({&count, 1});
  return count > 0;
}

Score Trainer::validate_epoch() {
  const Score score = score_dev();
  if (dev_.empty() || validation_accuracy(score) > best_accuracy_) {
    best_accuracy_ = validation_accuracy(score);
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
