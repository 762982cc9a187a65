#include <algorithm>
#include <utility>

#include <copse/optimizer.h>

#include "samples/common/batches.h"
#include "samples/common/stopwatch.h"
#include "samples/tree_lstm/commands.h"
#include "samples/tree_lstm/pipeline.h"
#include "samples/tree_lstm/report.h"

namespace tree_lstm {
namespace {

/// Runs batches through a model, in inference or in training without dropout or L2.
class Workload {
 public:
  Workload(copse::Executor& executor, Model& model, Mode mode)
      : executor_(executor), model_(model) {
    if (mode == Mode::train) optimizer_.emplace(executor, model.parameters(), copse::Adagrad{});
  }

  Pass time(std::span<const std::span<const Example>> batches) {
    executor_.reset_profile();
    double loss = 0;
    std::size_t trees = 0;
    const samples::Stopwatch stopwatch;
    for (const auto batch : batches) {
      loss += run(batch) * static_cast<double>(batch.size());
      trees += batch.size();
    }
    return {stopwatch.seconds(), loss / static_cast<double>(trees), executor_.profile()};
  }

 private:
  /// Returns the mean loss per tree.
  float run(std::span<const Example> batch) {
    copse::Graph graph(executor_);
    losses_.clear();
    for (const Example& example : batch) model_.add_losses(graph, example, 0, losses_);
    if (losses_.empty()) return 0;
    const copse::Expr loss = copse::sum(losses_) / static_cast<float>(batch.size());
    if (!optimizer_) return graph.infer({&loss, 1}).front().item();

    loss.backward();
    const float value = loss.item();
    optimizer_->step();
    return value;
  }

  copse::Executor& executor_;
  Model& model_;
  std::optional<copse::Optimizer> optimizer_;
  std::vector<copse::Expr> losses_;
};

}  // namespace

void profile(const Options& options) {
  copse::Executor executor(options.executor);
  auto [pipeline, treebank] = load_model_and_trees(options);
  const Index skipped = treebank.skipped;
  const std::vector<Example> examples = pipeline.lexicon.for_training(std::move(treebank));
  const auto batches = samples::batches(examples, options.batch.value_or(kDefaultBatch));

  Workload workload(executor, pipeline.model, options.mode);
  workload.time(batches);  // The warm-up.
  std::vector<Pass> passes;
  while (std::ssize(passes) < options.repeat) passes.push_back(workload.time(batches));
  std::ranges::sort(passes, {}, &Pass::seconds);

  print_report(ProfileReport{.cell = pipeline.cell(),
                             .threads = executor.options().threads,
                             .trees = std::ssize(examples),
                             .skipped = skipped,
                             .batches = std::ssize(batches),
                             .median = passes[passes.size() / 2]},
               options.json);
}

}  // namespace tree_lstm
