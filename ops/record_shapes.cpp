#include <copse/ops.h>

#include "ops/record.h"

namespace copse {

using namespace detail;

namespace {

Shape at_least_vector(const Shape& shape) { return shape.rank() == 0 ? Shape{1} : shape; }

Shape joined(const Shape& head, const Shape& part) {
  const Shape tail = at_least_vector(part);
  if (with_first_extent(head, 0) != with_first_extent(tail, 0)) {
    fail("cat", "shapes {} and {} differ beyond the first axis", head, part);
  }
  return with_first_extent(head, head[0] + tail[0]);
}

/// `begin` and `end` are within the first axis.
Signature slice_signature(const Argument& x, Index begin, Index end) {
  return {.op = Op::slice,
          .shape = x.tape.intern(with_first_extent(x.shape(), end - begin)),
          .offset = narrow(with_first_extent(x.shape(), begin).size())};
}

Index first_extent(const Argument& x, const char* op) {
  const auto extents = x.tape.shape(x.shape_id).extents();
  if (extents.empty()) fail(op, "a scalar has no axis to cut");
  return extents.front();
}

}  // namespace

Expr cat(std::span<const Expr> parts) {
  if (parts.empty()) fail("cat", "needs at least one part");
  Tape& tape = Tape::of(parts.front(), "cat");
  const auto nodes = tape.nodes_of(parts, "cat");
  // A key has a fixed size, so a list is keyed by its last shape and the list before that.
  Interned head{kNone, kNone};
  for (const NodeId node : nodes) {
    head = tape.intern({Op::cat, head.signature, tape.nodes()[node].shape}, [&] {
      const Shape& part = tape.shape_of(node);
      const Shape shape =
          head.shape == kNone ? at_least_vector(part) : joined(tape.shape(head.shape), part);
      return Signature{Op::cat, tape.intern(shape)};
    });
  }
  return tape.append(head, narrow(nodes.size()), nodes);
}

Expr slice(Expr x, Index begin, Index end) {
  const Argument whole(x, "slice");
  if (begin < 0 || begin > end || end > first_extent(whole, "slice")) {
    fail("slice", "{} to {} is not a range within shape {}", begin, end, whole.shape());
  }
  const Interned interned =
      whole.tape.intern({Op::slice, whole.shape_id, narrow(begin), narrow(end)},
                        [&] { return slice_signature(whole, begin, end); });
  return whole.tape.append(interned, 1, std::array{whole.node});
}

void split(Expr x, std::span<Expr> parts) {
  const Argument whole(x, "split");
  const Index count = std::ssize(parts);
  // The parts' signatures are consecutive, and the last is keyed. No true slice ends at `kNone`.
  Interned part = whole.tape.intern({Op::slice, whole.shape_id, narrow(count), kNone}, [&] {
    const Index extent = first_extent(whole, "split");
    if (count == 0 || extent % count != 0) {
      fail("split", "shape {} does not divide into {} equal parts", whole.shape(), count);
    }
    const Index length = extent / count;
    for (Index i = 1; i < count; ++i) {
      whole.tape.add_signature(slice_signature(whole, (i - 1) * length, i * length));
    }
    return slice_signature(whole, extent - length, extent);
  });
  part.signature -= narrow(count - 1);
  whole.tape.append_each(part, whole.node, parts);
}

Expr reshape(Expr x, const Shape& shape) {
  const Argument whole(x, "reshape");
  const ShapeId result = whole.tape.intern(shape);
  // A slice of everything. No true slice begins at `kNone`.
  const Interned interned = whole.tape.intern({Op::slice, whole.shape_id, kNone, result}, [&] {
    if (whole.shape().size() != shape.size()) {
      fail("reshape", "shapes {} and {} differ in size", whole.shape(), shape);
    }
    return Signature{Op::slice, result};
  });
  return whole.tape.append(interned, 1, std::array{whole.node});
}

}  // namespace copse
