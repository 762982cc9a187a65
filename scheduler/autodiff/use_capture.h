#pragma once

#include <vector>

#include "devices/device.h"
#include "ops/gradients/rules.h"

namespace copse::detail {

/// Adds to a backward pass the copies from which the parameters' `UseLog`s are filled.
class UseCapture {
 public:
  UseCapture(const Tape& tape, Code& code) : tape_(tape), code_(code) {}

  /// Starts a pass. Returns whether any parameter of the tape has a log.
  bool begin();
  /// Call it for each instruction that is differentiated.
  void note(ValueId id, const Primal& primal);
  /// What the plan must keep.
  std::span<const ValueId> copies() const { return copies_; }
  /// Fills the logs, once the plan has run.
  void deliver(DeviceContext& context);

 private:
  void copy_uses(ParameterId weight, Uses uses, const Primal& primal,
                 std::span<const Operand> inputs);
  bool is_lookup(const Instruction& instruction) const;

  const Tape& tape_;
  Code& code_;
  std::vector<ValueId> copies_;
  std::vector<std::pair<ParameterId, Uses>> uses_;  // Per copy.
  std::vector<ParameterId> used_otherwise_;
};

}  // namespace copse::detail
