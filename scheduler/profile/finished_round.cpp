#include "scheduler/profile/finished_round.h"

#include "runtime/tape/cell.h"

namespace copse::detail {

WrittenOp FinishedRound::written_op(const Instruction& instruction) const {
  const NodeId node = first_node(instruction);
  // Without a node, it starts the backward pass or adds up the gradient of a parameter.
  if (node == kNone) return {"backward", true};
  const Signature* signature = &tape.signature_of(node);
  const char* composite = tape.provenance.op_around(node);
  if (instruction.origin.cell_op != Origin::kNoCellOp) {
    const CellOp& op = signature->cell->ops[CellOpId(instruction.origin.cell_op)];
    signature = &op.signature;
    composite = op.composite;
  }
  if (composite != nullptr) return {composite, true};
  return {name_of(signature->op, signature->attributes), signature->op != Op::custom};
}

}  // namespace copse::detail
