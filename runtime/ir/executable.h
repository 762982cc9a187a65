#pragma once

#include <memory>
#include <span>

#include "runtime/ir/plan.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

/// A parameter, and how it was when a graph recorded its use.
struct BoundParameter {
  std::shared_ptr<ParameterState> state;
  std::uint64_t version;
  bool frozen;  ///< Also set if it was used where gradients are off.

  bool stale() const { return version != state->values.version(); }
  /// Whether some observer of the backward pass needs to see each use on its own.
  bool has_observed_uses() const { return !frozen && state->observers.want_uses(); }
};

/// The address of a byte in a device's memory.
using DeviceAddress = std::uint64_t;

/// A value that was found in a store, and is read where it is.
struct StoredValue {
  DeviceAddress address;
  std::shared_ptr<const void> owner;  ///< Keeps the memory, even if the store evicts the value.
};

/// The memory outside the executor that code refers to.
struct Bindings {
  std::span<const float> inputs;
  const IdVector<ParameterId, BoundParameter>& parameters;
  std::span<const StoredValue> stored;  ///< One for each row of the instruction `Op::stored`.

  /// The parameter that an instruction stands for, multiplies by or adds to.
  const std::shared_ptr<ParameterState>& parameter(const Instruction& instruction) const {
    return parameters[instruction.parameter].state;
  }
  /// Where the host has the inputs or the parameter that an instruction stands for.
  const float* host_memory(const Instruction& view) const {
    return view.op == Op::input ? inputs.data() : parameter(view)->values.fetch();
  }
};

/// All that a device is given to run a round.
struct Executable {
  const Code& code;
  const Plan& plan;
  Bindings bindings;

  /// The rows of its parameter's gradient that an accumulation adds to. Empty if it adds to all.
  std::span<const std::uint32_t> accumulated_rows(ValueId id) const {
    const bool by_rows = code[id].op == Op::accumulate &&
                         code[id].width != bindings.parameter(code[id])->values.size();
    return by_rows ? code.data(id) : std::span<const std::uint32_t>();
  }
};

}  // namespace copse::detail
