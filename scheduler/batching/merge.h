#pragma once

#include <span>
#include <vector>

#include "ops/code.h"
#include "ops/trace.h"
#include "scheduler/batching/buckets.h"

namespace copse::detail {

/// Turns each bucket into one instruction, and remembers where each node's value will be.
class Merger {
 public:
  Merger(const WorkGraph& graph, const ExecutorOptions& options, Code& code)
      : graph_(graph), tape_(graph.tape()), options_(options), code_(code) {}

  void merge(std::span<const Bucket> buckets);
  /// Call it when the code has been truncated.
  void forget_dropped_values();

  Ref place(Source source) const {
    const Ref& whole = places_[source.node];
    return {whole.value, whole.row, whole.column + source.column};
  }

 private:
  /// The instructions that stand for a parameter's memory: as one row, and row by row.
  struct ParameterViews {
    ValueId whole = kNone, table = kNone;
  };

  void place_sources(const Bucket& bucket, const Signature& signature);
  Operand emit_bucket(const Bucket& bucket, const Signature& signature);
  Operand stack_operand(const Bucket& bucket, std::size_t index, std::uint32_t width);
  Operand list_operands(const Bucket& bucket, std::uint32_t width);

  Operand emit_linear(Instruction instruction, const Operand& input, ParameterId bias);
  bool take_cat_parts(const Operand& input, std::uint32_t rows);
  Operand emit_call(const Instruction& call, const Signature& signature);
  Operand emit_traced(Instruction instruction, const TracedOp& op, const Signature& call);

  /// Where the value of an input, a parameter or a lookup is. `data` is the node's.
  Ref source_place(Op op, ParameterId parameter, const std::uint32_t* data);

  const WorkGraph& graph_;
  const Tape& tape_;
  const ExecutorOptions& options_;
  Code& code_;

  std::vector<Ref> places_;  // Per node.
  ValueId inputs_ = kNone;
  std::vector<ParameterViews> parameter_views_;
  std::vector<Operand> operands_, traced_values_;
};

}  // namespace copse::detail
