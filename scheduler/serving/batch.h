#pragma once

#include <list>
#include <optional>
#include <vector>

#include "runtime/tape/lent_graph.h"
#include "scheduler/executor_state.h"
#include "scheduler/serving/request.h"

namespace copse::detail {

/// Requests that share a graph, and run in rounds. What one of them throws becomes its failure and
/// no other's.
class Batch {
 public:
  explicit Batch(ExecutorState& executor) : executor_(executor) {}

  /// Starts to record one of `requests`, until it ends or waits for a value.
  void record(Request& request);
  /// Lets all of them record on, or start to, until each ends or waits.
  void resume();
  /// Evaluates what they all want. Those that have ended get their values or their failure, and
  /// move to `finished`. If that leaves none, it empties the graph.
  void run(Requests& finished);

  /// How many requests the graph holds, those that have left included.
  Index recorded() const { return recorded_; }
  /// Whether the graph has no stack for another request to wait on.
  bool out_of_stacks();

  Requests requests;

 private:
  void call_sample(Request& request);
  void run_alone(Request& request);
  void read_values(Request& request);
  void collect_if_due();

  ExecutorState& executor_;
  std::optional<LentGraph> graph_;
  Collector collector_;
  Index recorded_ = 0;
  std::vector<PendingRead*> reads_;
};

/// The batches of one thread, which take turns.
///
/// A graph's memory is freed as a whole. So a batch that long requests keep alive stops taking new
/// ones at some point, and another starts beside it.
class Rotation {
 public:
  Rotation(ExecutorState& executor, Index max_batch) : executor_(executor), max_batch_(max_batch) {}

  Batch& next();
  /// The requests under way.
  Index size() const;
  bool has_room_in(Batch& batch) const {
    return is_open(batch) && size() < max_batch_ && !batch.out_of_stacks();
  }

 private:
  static constexpr Index kFillsPerGraph = 4;

  bool is_open(const Batch& batch) const { return batch.recorded() < kFillsPerGraph * max_batch_; }

  ExecutorState& executor_;
  Index max_batch_;
  std::list<Batch> batches_;
};

}  // namespace copse::detail
