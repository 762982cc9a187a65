#include "samples/tree_lstm/cli/evaluate.h"

#include <algorithm>
#include <array>
#include <utility>

#include <copse/training.h>

#include "samples/common/progress_bar.h"
#include "samples/tree_lstm/cli/commands.h"
#include "samples/tree_lstm/cli/pipeline.h"
#include "samples/tree_lstm/cli/report.h"

namespace tree_lstm {
namespace {

void score_batch(copse::Executor& executor, const Model& model, std::span<const Example> batch,
                 Score& score) {
  struct Target {
    Index label;
    bool at_root;
  };
  copse::Graph graph(executor);
  std::vector<copse::Expr> logits;
  std::vector<Target> targets;
  for (const Example& example : batch) {
    const auto states = model.encode(graph, example);
    for (Index node = 0; node < std::ssize(states); ++node) {
      if (example.labels[node] == Example::kNone) continue;
      logits.push_back(model.logits(states[node]));
      targets.push_back({example.labels[node], node == example.tree.root()});
    }
  }

  const std::vector<copse::Tensor> values = graph.infer(logits);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto [label, at_root] = targets[i];
    const bool is_right = values[i].argmax() == label;
    score.nodes.add(is_right);
    if (at_root) score.roots.add(is_right);
    if (label >= values[i].size()) ++score.unknown_labels;
  }
}

}  // namespace

Score evaluate(copse::Executor& executor, const Model& model, const std::vector<Example>& examples,
               Index batch_size, const copse::Communicator& ranks) {
  samples::ProgressBar bar("scoring", std::ssize(examples));
  Score score;
  for (Index turn = 0; const auto batch : copse::training::batches(examples, batch_size)) {
    if (turn++ % ranks.size() == ranks.rank()) score_batch(executor, model, batch, score);
    bar.advance(std::ssize(batch));
  }
  const std::array counts{&score.roots.right, &score.roots.total, &score.nodes.right,
                          &score.nodes.total, &score.unknown_labels};
  std::array<double, counts.size()> sums{};
  std::ranges::transform(counts, sums.begin(), [](const Index* count) { return *count; });
  ranks.sum(sums);
  for (std::size_t i = 0; i < counts.size(); ++i) *counts[i] = static_cast<Index>(sums[i]);
  return score;
}

void eval(const Options& options) {
  copse::Executor executor(options.executor);
  const Pipeline pipeline = Pipeline::load(options);
  Treebank treebank = read_treebank(options.data, pipeline.input(options.input), pipeline.cell());
  EvalReport report{.trees = std::ssize(treebank.trees), .skipped = treebank.skipped};
  const std::vector<Example> examples = examples_for_scoring(pipeline.lexicon, std::move(treebank));
  report.score =
      evaluate(executor, pipeline.model, examples, options.batch.value_or(kDefaultBatch));
  print_report(report, options.json);
}

}  // namespace tree_lstm
