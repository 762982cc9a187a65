// The members that inspect what was recorded are in ops/inspect_tape.cpp.

#include <copse/expr.h>

#include "runtime/fail.h"
#include "runtime/tape.h"

namespace copse {

using detail::Tape;

Shape Expr::shape() const { return Tape::of(*this, "shape").shape_of(node_); }

DType Expr::dtype() const { return detail::dtype_of(Tape::of(*this, "dtype").nodes()[node_].type); }

DeviceKind Expr::device() const { return Tape::of(*this, "device").evaluator().device(); }

Index Expr::id() const { return Tape::of(*this, "id").node(*this, "id"); }

Graph& Expr::graph() const { return Tape::of(*this, "graph").graph(); }

Tensor Expr::value() const {
  const Tape& tape = Tape::of(*this, "value");
  tape.evaluator().evaluate({&node_, 1}, detail::Keep::everything);
  Tensor result = Tensor::zeros(tape.type_of(node_));
  tape.evaluator().read(node_, result.bytes());
  return result;
}

void Expr::backward() const {
  const Tape& tape = Tape::of(*this, "backward");
  if (tape.shape_of(node_).size() != 1) {
    detail::fail("backward", "needs a loss with one element, but got shape {}",
                 tape.shape_of(node_));
  }
  tape.evaluator().backward(node_);
}

}  // namespace copse
