#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <copse/error.h>
#include <copse/expr.h>

#include "runtime/ir/ids.h"

namespace copse::detail {

class StackPool;

/// Which of the values that a round writes stay readable without being computed again.
enum class Keep { everything, outputs };

/// A round would fit the memory limit, were it not for the values that the graph holds already.
struct GraphMemoryFull : Error {
  using Error::Error;
};

/// Runs the nodes of one tape. The scheduler implements it, so that the runtime need not know it.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual void evaluate(std::span<const NodeId> outputs, Keep keep) = 0;
  /// Whether `evaluate` would have nothing to do.
  virtual bool has_values(std::span<const NodeId> outputs) = 0;
  /// Copies out a node that `evaluate` was given.
  virtual void read(NodeId node, std::span<std::byte> bytes) = 0;
  virtual void backward(NodeId loss) = 0;
  virtual std::string explain(std::span<const NodeId> outputs) = 0;
  /// Called when an empty tape gets its first operation.
  virtual void begin_recording() = 0;
  /// Forgets all rounds, and frees their values. The tape may have been cut back.
  virtual void reset_rounds() = 0;
  /// Likewise for a tape that has been cleared, and is now another graph's.
  virtual void reset() = 0;
  /// Whether the tape and its rounds have grown enough, since they were last reset, to be worth
  /// resetting again.
  virtual bool has_outgrown() const = 0;

  /// The stacks for samples that wait for this tape's values.
  virtual StackPool& stacks() = 0;
  virtual DeviceKind device() = 0;
  virtual std::uint64_t random_seed() = 0;
  virtual std::uint32_t next_random_step() = 0;
};

}  // namespace copse::detail
