#pragma once

#include <memory>
#include <utility>

#include <copse/graph.h>

namespace copse::detail {

/// A graph that the library makes for a user's function to record on. It needs no `Executor`.
class LentGraph : public Graph {
 public:
  /// `recorder` is empty, and goes back to its owner when the pointer is dropped.
  explicit LentGraph(std::shared_ptr<Recorder> recorder) : Graph(std::move(recorder)) {}
};

}  // namespace copse::detail
