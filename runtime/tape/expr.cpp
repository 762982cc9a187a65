// The members that inspect what was recorded are in ops/expr.cpp.

#include <copse/expr.h>

#include "runtime/support/fail.h"
#include "runtime/tape/recorder.h"

namespace copse {

using detail::Tape;

Shape Expr::shape() const { return Tape::of(*this, "shape").shape_of(node_); }

DType Expr::dtype() const { return detail::dtype_of(Tape::of(*this, "dtype").nodes()[node_].type); }

DeviceKind Expr::device() const { return Tape::of(*this, "device").evaluator().device(); }

Index Expr::id() const { return Tape::of(*this, "id").node(*this, "id"); }

Graph& Expr::graph() const { return Tape::of(*this, "graph").graph(); }

Tensor Expr::value(CallSite site) const {
  Tape& tape = Tape::of(*this, "value");
  const detail::NodeId node = node_;  // Another sample may move this handle meanwhile.
  tape.note_read(site);
  tape.evaluate({&node, 1}, detail::Keep::everything);
  return tape.read(node);
}

void Expr::backward(CallSite site) const {
  Tape& tape = Tape::of(*this, "backward");
  if (tape.shape_of(node_).size() != 1) {
    detail::fail("backward", "needs a loss with one element, but got shape {}",
                 tape.shape_of(node_));
  }
  tape.note_read({detail::ValueRead::Kind::backward, site, tape.context().scope});
  tape.evaluator().backward(node_);
}

}  // namespace copse
