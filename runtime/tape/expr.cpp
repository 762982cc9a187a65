// The members that inspect what was recorded are in ops/expr.cpp.

#include <copse/expr.h>

#include "runtime/support/fail.h"
#include "runtime/tape/recorder.h"

namespace copse {

using detail::NodeId;
using detail::Recorder;

Shape Expr::shape() const { return Recorder::of(*this, "shape").tape().shape_of(NodeId(node())); }

DType Expr::dtype() const {
  return detail::dtype_of(Recorder::of(*this, "dtype").tape().nodes[NodeId(node())].type);
}

DeviceKind Expr::device() const {
  return Recorder::of(*this, "device").evaluator("ask for the device").device();
}

Index Expr::id() const { return Recorder::of(*this, "id").node(*this, "id").index(); }

Graph& Expr::graph() const { return Recorder::of(*this, "graph").graph(); }

Tensor Expr::value(CallSite site) const {
  Recorder& recorder = Recorder::of(*this, "value");
  const NodeId node(this->node());  // A copy: while this sample waits, another may move the handle.
  recorder.note_read(site);
  recorder.evaluate({&node, 1}, detail::Keep::everything);
  return recorder.read(node);
}

void Expr::backward(CallSite site) const {
  Recorder& recorder = Recorder::of(*this, "backward");
  if (const Shape shape = recorder.tape().shape_of(NodeId(node())); shape.size() != 1) {
    detail::fail("backward", "needs a loss with one element, but got shape {}", shape);
  }
  recorder.note_read({detail::ValueRead::Kind::backward, site, recorder.context().scope});
  recorder.evaluator().backward(NodeId(node()));
}

}  // namespace copse
