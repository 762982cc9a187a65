#include <copse/ops/shapes.h>

#include "ops/recording/broadcast.h"

namespace copse {

using namespace detail;

namespace {

Argument first_of(std::span<const Expr> parts, const char* op) {
  if (parts.empty()) fail(op, "needs at least one part");
  return {parts.front(), op};
}

Shape at_least_vector(const Shape& shape) { return shape.rank() == 0 ? Shape{1} : shape; }

Shape joined(const Argument& first, const Shape& head, const Shape& part, int axis) {
  const Shape tail = at_least_vector(part);
  if (tail.rank() != head.rank() || with_extent(head, axis, 0) != with_extent(tail, axis, 0)) {
    first.fail("shapes {} and {} differ beyond dim {}", head, part, axis);
  }
  return with_extent(head, axis, head[axis] + tail[axis]);
}

/// Converts the parts to one dtype, and joins them along their first axis with `dim` moved there.
[[gnu::noinline]] Expr rearrange_and_cat(std::span<const Expr> parts, int dim) {
  const Composite first(parts.front(), "cat");
  const int axis = first.axis(dim);
  TensorType type{with_extent(at_least_vector(first.shape()), axis, 0), first.dtype()};
  for (const Expr part : parts) {
    type = {joined(first, type.shape, first.beside(part).shape(), axis),
            promote(type.dtype, part.dtype())};
  }
  std::vector<Expr> moved(parts.begin(), parts.end());
  for (Expr& part : moved) part = transpose(to(part, type.dtype), 0, axis);
  return transpose(cat(moved), 0, axis);
}

}  // namespace

Expr cat(std::span<const Expr> parts, int dim) {
  const Argument first = first_of(parts, "cat");
  if (dim != 0) return rearrange_and_cat(parts, dim);
  Tape& tape = first.tape;
  const auto nodes = tape.nodes_of(parts, "cat");
  // A key has a fixed size, so a list is keyed by its last type and the list before that.
  Interned head{kNone, kNone};
  for (const NodeId node : nodes) {
    const TypeId type = tape.nodes()[node].type;
    if (dtype_of(type) != first.dtype()) return rearrange_and_cat(parts, dim);
    head = tape.intern({Op::cat, head.signature, type}, [&] {
      const Shape& part = tape.shape(type);
      const Shape shape = head.type == kNone ? at_least_vector(part)
                                             : joined(first, tape.shape(head.type), part, 0);
      return Signature{Op::cat, tape.intern(shape, first.dtype())};
    });
  }
  return tape.append(head, narrow(nodes.size()), nodes);
}

Expr stack(std::span<const Expr> parts, int dim) {
  const Composite first(first_of(parts, "stack"), "stack");
  std::vector<Expr> raised(parts.begin(), parts.end());
  for (Expr& part : raised) {
    if (first.beside(part).shape() != first.shape()) {
      first.fail("part 0 has shape {}, but part {} has shape {}", first.shape(),
                 &part - raised.data(), part.shape());
    }
    part = unsqueeze(part, dim);
  }
  return cat(raised, dim);
}

}  // namespace copse
