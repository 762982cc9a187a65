#pragma once

#include <span>
#include <utility>
#include <vector>

#include <copse/executor.h>

#include "samples/tree_lstm/model/model.h"

namespace serve_trees {

/// What is served: the root's logits for any of a list of trees. A copy shares the weights and the
/// trees, and may record on another thread.
class Service {
 public:
  Service(tree_lstm::Model model, std::span<const tree_lstm::Example> trees)
      : model_(std::move(model)), trees_(trees) {}

  /// Requests go round the list.
  copse::Expr record(copse::Graph& graph, std::size_t request) {
    return model_.logits(model_.encode(graph, trees_[request % trees_.size()]).back());
  }

  /// Answers `count` requests from `first` on as one batch, on this thread.
  std::vector<copse::Tensor> run(copse::Executor& executor, std::size_t first, std::size_t count) {
    copse::Graph graph(executor);
    std::vector<copse::Expr> outputs;
    outputs.reserve(count);
    for (std::size_t i = 0; i < count; ++i) outputs.push_back(record(graph, first + i));
    return graph.infer(outputs);
  }

 private:
  tree_lstm::Model model_;
  std::span<const tree_lstm::Example> trees_;
};

}  // namespace serve_trees
