#pragma once

#include <span>
#include <vector>

#include <copse/executor.h>

#include "samples/tree_lstm/model/model.h"

namespace serve_trees {

/// What is served: the root's logits for any of a list of trees. All threads share one
/// service, and so one model. The model and the trees must outlive it.
class Service {
 public:
  Service(const tree_lstm::Model& model, std::span<const tree_lstm::Example> trees)
      : model_(model), trees_(trees) {}

  /// Records one request. Request n asks about tree n, wrapping round at the end of the list.
  copse::Expr record(copse::Graph& graph, std::size_t request) const {
    return model_.logits(model_.encode(graph, trees_[request % trees_.size()]).back());
  }

  /// Answers `count` requests from `first` on as one batch, on this thread.
  std::vector<copse::Tensor> run(copse::Executor& executor, std::size_t first,
                                 std::size_t count) const {
    copse::Graph graph(executor);
    std::vector<copse::Expr> outputs;
    outputs.reserve(count);
    for (std::size_t i = 0; i < count; ++i) outputs.push_back(record(graph, first + i));
    return graph.infer(outputs);
  }

 private:
  const tree_lstm::Model& model_;
  std::span<const tree_lstm::Example> trees_;
};

}  // namespace serve_trees
