#pragma once

#include <optional>
#include <vector>

#include "scheduler/executor_state.h"
#include "scheduler/serving/request.h"

namespace copse::detail {

/// Requests that share a graph. What one of them throws becomes its failure and no other's.
class Batch final : private Engine {
 public:
  explicit Batch(ExecutorState& executor) : executor_(executor) {}

  /// Records the last of `requests`.
  void record_last();
  /// Gives each request its values or its failure, and empties the graph.
  void run();

  Requests requests;

 private:
  std::shared_ptr<Tape> lend_tape() override;
  void run_together();
  void run_apart();

  ExecutorState& executor_;
  std::optional<Graph> graph_;
  Tape* tape_ = nullptr;  // The graph's.
  std::vector<Expr> outputs_;
};

}  // namespace copse::detail
