#include "samples/tree_lstm/cli/evaluate.h"

#include <algorithm>
#include <array>
#include <utility>

#include <copse/parallel.h>
#include <copse/training.h>

#include "samples/common/progress_bar.h"
#include "samples/tree_lstm/cli/commands.h"
#include "samples/tree_lstm/cli/pipeline.h"
#include "samples/tree_lstm/cli/report.h"

namespace tree_lstm {
namespace {

void score_batch(copse::Executor& executor, const Model& model, std::span<const Example> batch,
                 Score& score) {
  const auto labelled_logits = [&](copse::Graph& graph, Index i) {
    const auto states = model.encode(graph, batch[i]);
    std::vector<copse::Expr> logits;
    for (std::size_t node = 0; node < states.size(); ++node) {
      if (batch[i].labels[node] != Example::kNone) logits.push_back(model.logits(states[node]));
    }
    return logits;
  };
  const auto values =
      parallel_infer(executor, std::ssize(batch), labelled_logits, {node_counts(batch)});

  for (std::size_t i = 0; i < batch.size(); ++i) {
    auto next = values[i].begin();
    for (Index node = 0; node < batch[i].tree.size(); ++node) {
      const Index label = batch[i].labels[node];
      if (label == Example::kNone) continue;
      const copse::Tensor& logits = *next++;
      const bool is_right = logits.argmax() == label;
      score.nodes.add(is_right);
      if (node == batch[i].tree.root()) score.roots.add(is_right);
      if (label >= logits.size()) ++score.unknown_labels;
    }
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
