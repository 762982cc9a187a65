#pragma once

#include <cstdint>
#include <span>

#include "runtime/tape/evaluator.h"
#include "runtime/tape/scope_names.h"

namespace copse::detail {

using IterationId = std::uint32_t;

/// One pass through a loop that limits how many run at once.
struct Iteration {
  IterationId enclosing;  ///< Of another such loop, or `kNone`.
  IterationId loop;       ///< Its loop's first iteration.
  Index number, window;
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

/// A call that made an evaluation necessary.
struct ValueRead {
  enum class Kind : std::uint8_t { none, alone, waiting, backward };

  Kind kind = Kind::none;
  CallSite site{"", 0};
  ScopeId scope = 0;
};

}  // namespace copse::detail
