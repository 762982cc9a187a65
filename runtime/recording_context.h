#pragma once

#include <cstdint>
#include <span>

#include "runtime/evaluator.h"
#include "runtime/scope_names.h"

namespace copse::detail {

using IterationId = std::uint32_t;

/// One pass through a loop that limits how many run at once. What it lacks is `kNone`.
struct Iteration {
  IterationId enclosing;  ///< Of another such loop.
  IterationId previous;
  IterationId awaited;  ///< The last one that must finish before this one starts.
};

/// Has a read of values wait, so that they can be evaluated together with others.
class Waiter {
 public:
  virtual ~Waiter() = default;
  virtual void wait(std::span<const NodeId> nodes, Keep keep) = 0;
};

/// Where the code that is recording stands. Each sample that can wait has its own.
struct RecordingContext {
  std::uint32_t sample = 0;
  IterationId iteration = kNone;
  ScopeId scope = 0;
  bool no_grad = false;
  bool lent = false;  ///< Whether the library has called this code, and needs the tape afterwards.
  const char* composite = nullptr;  ///< The op that is recording others as its parts.
  Waiter* waiter = nullptr;
};

/// Nodes from `first_node` on, up to the next segment.
struct Segment {
  NodeId first_node = 0;
  std::uint32_t sample = 0;
  IterationId iteration = kNone;
  ScopeId scope = 0;
};

/// A call that asked for values.
struct ValueRead {
  CallSite site{"", 0};
  ScopeId scope = 0;
  bool waited = false;  ///< Whether it could wait for others.
};

}  // namespace copse::detail
