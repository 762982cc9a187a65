#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>

#include <fmt/format.h>

#include <copse/checkpoint.h>
#include <copse/optimizer.h>
#include <copse/parallel.h>
#include <copse/training.h>

#include "samples/common/stopwatch.h"
#include "samples/tree_lstm/cli/commands.h"
#include "samples/tree_lstm/cli/errors.h"
#include "samples/tree_lstm/cli/pipeline.h"
#include "samples/tree_lstm/cli/report.h"

namespace tree_lstm {
namespace {

/// Runs batches through a model, in inference or in training without dropout or L2.
class Workload {
 public:
  Workload(copse::Executor& executor, Model& model, const Options& options)
      : executor_(executor), model_(model), is_parallel_(options.parallel) {
    if (options.mode == Mode::train) {
      optimizer_.emplace(executor, model.parameters(), copse::Adagrad{});
    }
  }

  Pass time(std::span<const std::span<const Example>> batches) {
    executor_.reset_profile();
    double loss = 0;
    std::size_t trees = 0;
    const samples::Stopwatch stopwatch;
    for (const auto batch : batches) {
      loss +=
          (is_parallel_ ? run_in_groups(batch) : run(batch)) * static_cast<double>(batch.size());
      trees += batch.size();
    }
    return {stopwatch.seconds(), loss / static_cast<double>(trees), executor_.profile()};
  }

 private:
  // These return the mean loss per tree.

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

  double run_in_groups(std::span<const Example> batch) {
    const Index count = std::ssize(batch);
    const std::vector<Index> sizes = node_counts(batch);
    const auto share = [&](copse::Graph& graph, Index i) {
      return model_.loss(graph, batch[i]) / static_cast<float>(count);
    };
    if (optimizer_) {
      const double loss = parallel_backward(executor_, count, share, {sizes});
      optimizer_->step();
      return loss;
    }
    const auto outputs = [&](copse::Graph& graph, Index i) { return std::vector{share(graph, i)}; };
    double loss = 0;
    for (const auto& values : parallel_infer(executor_, count, outputs, {sizes})) {
      loss += values.front().item();
    }
    return loss;
  }

  copse::Executor& executor_;
  Model& model_;
  bool is_parallel_;
  std::optional<copse::Optimizer> optimizer_;
  std::vector<copse::Expr> losses_;
};

/// The median of `repeat` passes, after one to warm up.
Pass measure(copse::ExecutorOptions settings, Model& model, const Options& options,
             const std::vector<Example>& examples, Index batch, Index repeat) {
  settings.reuse_plans = false;  // Batches recur here only because the passes do.
  copse::Executor executor(settings);
  Workload workload(executor, model, options);
  const auto batches = copse::training::batches(examples, batch);
  workload.time(batches);
  std::vector<Pass> passes;
  while (std::ssize(passes) < repeat) passes.push_back(workload.time(batches));
  std::ranges::sort(passes, {}, &Pass::seconds);
  return passes[passes.size() / 2];
}

std::vector<copse::SweepPoint> sweep(const Options& options, Model& model,
                                     const std::vector<Example>& examples) {
  constexpr Index kLargestBatch = 256;
  std::vector<copse::SweepPoint> points;
  copse::ExecutorOptions settings = options.executor;
  for (Index batch = 1; batch <= std::min(kLargestBatch, std::ssize(examples)); batch *= 4) {
    for (const auto& [name, policy] : kPolicies.entries) {
      settings.policy = policy;
      const Pass pass = measure(settings, model, options, examples, batch, options.repeat);
      points.push_back({std::string(name), batch,
                        static_cast<double>(examples.size()) / pass.seconds,
                        pass.profile.matmul_kernels, pass.profile.efficiency});
    }
  }
  return points;
}

/// Refuses a report's path if it cannot be written or is an input, before time is spent measuring.
void check_output(const std::filesystem::path& path, const Options& options) {
  if (path.empty()) return;
  std::error_code absent;
  for (const std::filesystem::path& input : {options.data, options.checkpoint, options.before}) {
    if (equivalent(path, input, absent)) {
      throw UsageError(path.string() + ": the report would replace this input");
    }
  }
  copse::check_writable(path);
}

void write(const std::filesystem::path& path, const auto& make_text) {
  if (path.empty()) return;
  const std::string text = make_text();
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) {
    throw copse::Error(path.string() +
                       ": cannot write it: " + std::generic_category().message(errno));
  }
}

}  // namespace

void profile(const Options& options) {
  for (const auto& path : {options.html, options.trace, options.dot}) check_output(path, options);
  const std::optional<copse::Profile> before =
      options.before.empty() ? std::nullopt : std::optional(read_profile(options.before));
  const int threads = copse::Executor(options.executor).options().threads;
  auto [pipeline, treebank] = load_model_and_trees(options);
  const Index skipped = treebank.skipped;
  const std::vector<Example> examples =
      examples_for_training(pipeline.lexicon, std::move(treebank));
  const Index batch = options.batch.value_or(kDefaultBatch);
  copse::ExecutorOptions traced = options.executor;
  traced.profiling = copse::Profiling::trace;

  const ProfileReport report{
      .cell = pipeline.cell(),
      .threads = threads,
      .trees = std::ssize(examples),
      .skipped = skipped,
      .batches = std::ssize(copse::training::batches(examples, batch)),
      .median = measure(options.executor, pipeline.model, options, examples, batch, options.repeat),
      .traced = measure(traced, pipeline.model, options, examples, batch, 1).profile,
      .sweep = options.compare ? sweep(options, pipeline.model, examples)
                               : std::vector<copse::SweepPoint>(),
      .before = before};

  const std::string title =
      fmt::format("{} tree-LSTM on {}: {} trees, batch {}, {}", kCells.name_of(report.cell),
                  options.data.filename().string(), report.trees, batch,
                  options.mode == Mode::train ? "training" : "inference");
  write(options.html, [&] { return to_html(report.traced, {title, report.sweep, before}); });
  write(options.trace, [&] { return to_chrome_trace(report.traced); });
  write(options.dot, [&] { return to_dot(report.traced); });
  print_report(report, options.json);
}

}  // namespace tree_lstm
