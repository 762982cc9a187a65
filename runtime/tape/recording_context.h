#pragma once

#include <cstdint>
#include <span>

#include "runtime/tape/evaluator.h"
#include "runtime/tape/provenance.h"

namespace copse::detail {

/// Suspends a sample that reads values, so that they can be evaluated together with other samples'.
class Waiter {
 public:
  virtual ~Waiter() = default;
  virtual void wait(std::span<const NodeId> nodes, Keep keep) = 0;
  /// See `Graph::release`.
  virtual void release() = 0;
};

/// Where the code that is recording stands. Each sample that can wait has its own.
struct RecordingContext {
  std::uint32_t sample = 0;
  IterationId iteration = kNone;
  ScopeId scope = kOutermostScope;
  bool no_grad = false;
  /// Whether the library has called this code and needs the graph afterwards, as a loop does. Such
  /// code may not clear the graph.
  bool lent = false;
  /// The op that is recording others as its parts, which errors name in their place.
  const char* composite = nullptr;
  Waiter* waiter = nullptr;  ///< Null if a read evaluates at once.
};

/// The user's call that made a round necessary, for the profiler to name.
struct ValueRead {
  enum class Kind : std::uint8_t { none, alone, waiting, backward };

  Kind kind = Kind::none;
  CallSite site{"", 0};
  ScopeId scope = kOutermostScope;
};

}  // namespace copse::detail
