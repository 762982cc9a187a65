#pragma once

#include <map>
#include <vector>

#include "devices/device.h"
#include "ops/gradients/rules.h"
#include "runtime/tape/tape.h"

namespace copse::detail {

/// Serves the observers that want the uses of a weight, during one backward pass. It adds
/// instructions that copy each use's error and input, and reports those once the plan has run.
class UseCapture {
 public:
  UseCapture(const Tape& tape, Code& code) : tape_(tape), code_(code) {}

  /// Finds the observed parameters among those of the instructions that the pass reaches.
  void begin(std::span<const ValueId> reached);
  /// Call it for each instruction that is differentiated.
  void note(const Primal& primal);
  /// The instructions that it has added, whose values the plan must keep.
  std::span<const ValueId> copies() const { return copies_; }
  /// Calls `BackwardObserver::on_uses`.
  void report(DeviceContext& context);

 private:
  /// Whether an instruction copies whole rows of a table, one for each of `nodes`.
  bool are_lookups(const Primal& primal, std::span<const NodeId> nodes) const;
  void note_other_use(ParameterId parameter);
  ValueId note_product(const Primal& primal);
  ValueId note_lookups(const Primal& primal);
  void copy_uses(ParameterId weight, Uses uses, const Primal& primal,
                 std::span<const Operand> inputs);

  const Tape& tape_;
  Code& code_;
  std::vector<ValueId> copies_;
  std::vector<std::pair<ParameterId, Uses>> uses_;  // For each copy.
  std::map<ParameterId, UseReport> reports_;
};

}  // namespace copse::detail
