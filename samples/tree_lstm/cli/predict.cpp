#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include <copse/parallel.h>

#include "samples/common/console.h"
#include "samples/tree_lstm/cli/commands.h"
#include "samples/tree_lstm/cli/errors.h"
#include "samples/tree_lstm/cli/finite.h"
#include "samples/tree_lstm/cli/pipeline.h"
#include "samples/tree_lstm/cli/report.h"
#include "samples/tree_lstm/cli/tree_source.h"

namespace tree_lstm {
namespace {

using copse::Tensor;

/// The nodes in the order that their file gives them: by word for CoNLL-U, else children first.
std::vector<Index> file_order(const copse::Tree& tree) {
  std::vector<Index> order(tree.size());
  for (Index node = 0; node < tree.size(); ++node) order[tree.source_index(node)] = node;
  return order;
}

/// A JSON array, in which each number has the fewest digits that read back as the same float.
std::string json_numbers(const Tensor& tensor) {
  return fmt::format("[{}]", fmt::join(tensor.values(), ","));
}

template <class Format>
std::string json_array(std::span<const Tensor> tensors, Format format) {
  std::vector<std::string> items;
  for (const Tensor& tensor : tensors) items.push_back(format(tensor));
  return fmt::format("[{}]", fmt::join(items, ","));
}

/// Collects trees as they arrive, and prints a line for each once its batch has run.
class Predictor {
 public:
  Predictor(copse::Executor& executor, const Pipeline& pipeline, const Options& options)
      : executor_(executor), pipeline_(pipeline), options_(options) {
    const copse::Vocabulary& labels = pipeline.lexicon.labels;
    for (Index i = 0; i < labels.size(); ++i) json_labels_.push_back(json_string(labels[i]));
  }

  void add(copse::Tree tree, std::string location) {
    batch_.push_back(pipeline_.lexicon.to_example(std::move(tree)));
    locations_.push_back(std::move(location));
    if (std::ssize(batch_) == options_.batch.value_or(kDefaultBatch)) flush();
  }

  void flush() {
    const auto values =
        parallel_infer(executor_, std::ssize(batch_),
                       [this](copse::Graph& graph, Index i) { return record(graph, batch_[i]); },
                       {node_counts(batch_)});
    std::string lines;
    for (std::size_t i = 0; i < batch_.size(); ++i) {
      lines += line(locations_[i], batch_[i].tree.size(), values[i]);
    }
    samples::print(lines);
    batch_.clear();
    locations_.clear();
  }

 private:
  /// Returns the root's logits, then every node's logits and states, if asked for.
  std::vector<copse::Expr> record(copse::Graph& graph, const Example& example) const {
    const Model& model = pipeline_.model;
    const auto states = model.encode(graph, example);
    const std::vector<Index> order = file_order(example.tree);
    std::vector outputs{model.logits(states.back())};
    if (options_.nodes) {
      for (const Index node : order) outputs.push_back(model.logits(states[node]));
    }
    if (options_.states) {
      for (const Index node : order) outputs.push_back(states[node].h);
    }
    return outputs;
  }

  std::string line(const std::string& location, std::size_t nodes,
                   std::span<const Tensor> values) const {
    if (!std::ranges::all_of(values, is_finite)) {
      fail(location, "the model gives a NaN or an infinity for this tree");
    }
    const auto label = [&](const Tensor& logits) { return json_labels_[logits.argmax()]; };
    std::string text =
        fmt::format(R"({{"label":{},"logits":{})", label(values[0]), json_numbers(values[0]));
    if (options_.nodes) text += R"(,"nodes":)" + json_array(values.subspan(1, nodes), label);
    if (options_.states) {
      text += R"(,"states":)" + json_array(values.last(nodes), json_numbers);
    }
    if (options_.locations) text += R"(,"location":)" + json_string(location);
    return text + "}\n";
  }

  copse::Executor& executor_;
  const Pipeline& pipeline_;
  const Options& options_;
  std::vector<std::string> json_labels_;
  std::vector<Example> batch_;
  std::vector<std::string> locations_;
};

}  // namespace

void predict(const Options& options) {
  copse::Executor executor(options.executor);
  const Pipeline pipeline = Pipeline::load(options);
  TreeSource source(options.data, pipeline.input(options.input), pipeline.cell());
  Predictor predictor(executor, pipeline, options);
  const auto next_tree = [&] {
    try {
      return source.next();
    } catch (const copse::Error&) {
      predictor.flush();  // The trees before a bad one get their answers at any batch size.
      throw;
    }
  };
  while (std::optional<copse::Tree> tree = next_tree()) {
    predictor.add(std::move(*tree), source.location());
  }
  predictor.flush();
}

}  // namespace tree_lstm
