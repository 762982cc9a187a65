#pragma once

#include <span>
#include <vector>

#include "ops/recording/cell_tracer.h"
#include "runtime/ir/code.h"
#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Turns each bucket into one instruction, and remembers where each node's value will be.
class Merger {
 public:
  Merger(const Tape& tape, const Buckets& buckets, const ExecutorOptions& options, Code& code)
      : tape_(tape), buckets_(buckets), options_(options), code_(code) {}

  void merge(std::span<const BucketId> order);
  /// Call it when the code has been truncated.
  void forget_dropped_values();

  Ref place(Slot slot) const { return code_.ref(results_[slot.bucket], slot.row); }

 private:
  /// The instructions that stand for a parameter's memory: as one row, and row by row.
  struct ParameterViews {
    ValueId whole = kNone, table = kNone;
  };

  Operand emit_bucket(BucketId id, const Signature& signature);
  Operand stack_operand(const Bucket& bucket, std::size_t index, std::uint32_t width);
  Operand list_operands(const Bucket& bucket, std::uint32_t width);
  Operand emit_lookups(Instruction instruction, std::span<const Buckets::ListedRow> rows);

  /// Of `operands_`.
  Operand emit_op(Instruction instruction, std::uint32_t offset, ParameterId bias);
  Operand emit_linear(Instruction instruction, Operand input, ParameterId bias);
  bool take_cat_parts(const Operand& input, std::uint32_t rows);
  Operand emit_call(const Instruction& call, const Signature& signature);
  Operand part_of_cat(const Operand& output) const;
  Operand emit_detached(Instruction instruction, const Operand& value);
  Operand emit_traced(Instruction instruction, const TracedOp& op, const Signature& call);

  /// All inputs, a parameter or a table, as rows that a node's data picks from.
  Operand source(Op op, ParameterId parameter, std::uint32_t width);

  const Tape& tape_;
  const Buckets& buckets_;
  const ExecutorOptions& options_;
  Code& code_;

  std::vector<Operand> results_;  // Per bucket.
  ValueId first_of_round_ = 0;
  ValueId inputs_ = kNone;
  std::vector<ParameterViews> parameter_views_;
  std::vector<Operand> operands_, traced_values_;
};

}  // namespace copse::detail
