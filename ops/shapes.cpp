#include <bitset>

#include <copse/ops/shapes.h>

#include "ops/recording/broadcast.h"
#include "ops/recording/layout.h"

namespace copse {

using namespace detail;

namespace {

/// `begin` and `end` are within the first axis.
Signature slice_signature(const Argument& x, Index begin, Index end) {
  return {
      .op = Op::slice,
      .type = x.recorder.intern(with_extent(x.shape(), 0, end - begin), x.dtype()),
      .offset = narrow(with_extent(x.shape(), 0, begin).size()) * floats_per_element(x.dtype())};
}

}  // namespace

Expr reshape(Expr x, const IndexList& shape) {
  const Argument whole(x, "reshape");
  const Index size = whole.shape().size();
  Extents extents(shape.values().begin(), shape.values().end());
  if (const auto open = std::ranges::find(extents, -1); open != extents.end()) {
    *open = 1;
    if (std::ranges::all_of(extents, [](Index extent) { return extent > 0; })) {
      *open = size / shape_from(extents).size();
    } else {
      *open = -1;
    }
  }
  if (std::ranges::any_of(extents, [](Index extent) { return extent < 0; }) ||
      shape_from(extents).size() != size) {
    whole.fail("shape {} does not fit {}", whole.shape(), shape);
  }
  return reinterpret(whole, shape_from(extents));
}

Expr view(Expr x, const IndexList& shape) { return reshape(Composite(x, "view"), shape); }

Expr flatten(Expr x, int start, int end) {
  const Argument whole(x, "flatten");
  const int first = whole.axis(start);
  const int last = whole.axis(end);
  if (first > last) whole.fail("dim {} comes after dim {} in shape {}", start, end, whole.shape());
  if (whole.rank() == 0) return reinterpret(whole, {1});
  Extents extents = extents_of(whole.shape());
  extents[first] = size_of_axes(whole.shape(), first, last + 1);
  extents.erase(extents.begin() + first + 1, extents.begin() + last + 1);
  return reinterpret(whole, shape_from(extents));
}

Expr flatten_last(Expr x, int count) {
  const Composite whole(x, "flatten_last");
  if (count < 1 || count > whole.rank()) {
    whole.fail("cannot merge {} axes of shape {}", count, whole.shape());
  }
  return flatten(x, -count);
}

Expr squeeze(Expr x, int dim) {
  const Argument whole(x, "squeeze");
  const int axis = whole.axis(dim);
  Extents extents = extents_of(whole.shape());
  if (!extents.empty() && extents[axis] == 1) extents.erase(extents.begin() + axis);
  return reinterpret(whole, shape_from(extents));
}

Expr unsqueeze(Expr x, int dim) {
  const Argument whole(x, "unsqueeze");
  Extents extents = extents_of(whole.shape());
  extents.insert(extents.begin() + whole.axis(dim, whole.rank() + 1), 1);
  return reinterpret(whole, shape_from(extents));
}

Expr transpose(Expr x, int dim0, int dim1) {
  const Argument whole(x, "transpose");
  const int a = whole.axis(dim0);
  const int b = whole.axis(dim1);
  Layout layout(whole.shape());
  if (a != b) {
    std::swap(layout.extents[a], layout.extents[b]);
    std::swap(layout.steps[a], layout.steps[b]);
  }
  return take(whole, layout);
}

Expr t(Expr x) {
  const Composite whole(x, "t");
  return transpose(x, 0, whole.rank() < 2 ? 0 : 1);
}

Expr permute(Expr x, const IndexList& dims) {
  const Argument whole(x, "permute");
  const Layout from(whole.shape());
  Layout layout(Shape{});
  std::bitset<Shape::kMaxRank> taken;
  for (const Index dim : dims.values()) {
    const int axis = whole.true_axis(dim);
    taken.set(axis);
    layout.extents.push_back(from.extents[axis]);
    layout.steps.push_back(from.steps[axis]);
  }
  if (taken.count() != from.extents.size() || taken.count() != dims.values().size()) {
    whole.fail("{} is not an order of the axes of shape {}", dims, whole.shape());
  }
  return take(whole, layout);
}

Expr expand(Expr x, const IndexList& shape) {
  const Argument whole(x, "expand");
  return take(whole, broadcast_layout(whole, shape));
}

Expr expand_as(Expr x, Expr other) {
  const Composite whole(x, "expand_as");
  return expand(x, whole.beside(other).shape());
}

Expr select(Expr x, int dim, Index index) {
  const Argument whole(x, "select");
  const int axis = whole.true_axis(dim);
  Layout layout(whole.shape());
  const Index extent = layout.extents[axis];
  if (index < -extent || index >= extent) {
    whole.fail("index {} is outside dim {} of shape {} in sample {}", index, dim, whole.shape(),
               whole.recorder.context().sample);
  }
  layout.offset = (index < 0 ? index + extent : index) * layout.steps[axis];
  layout.extents.erase(layout.extents.begin() + axis);
  layout.steps.erase(layout.steps.begin() + axis);
  return take(whole, layout);
}

Expr slice(Expr x, int dim, Index start, Index end, Index step) {
  const Argument whole(x, "slice");
  const int axis = whole.true_axis(dim);
  if (step < 1) whole.fail("step {} is not positive", step);
  const Index extent = whole.tape().types.shape(whole.type)[axis];
  start = std::clamp<Index>(start < 0 ? start + extent : start, 0, extent);
  end = std::clamp(end < 0 ? end + extent : end, start, extent);
  if (axis == 0 && step == 1) {
    const Interned interned =
        whole.recorder.intern({Op::slice, whole.type, narrow(start), narrow(end)},
                              [&] { return slice_signature(whole, start, end); });
    return whole.recorder.append(interned, std::array{whole.node});
  }
  Layout layout(whole.shape());
  step = std::min(step, extent + 1);
  layout.offset = start * layout.steps[axis];
  layout.extents[axis] = (end - start + step - 1) / step;
  layout.steps[axis] *= step;
  return take(whole, layout);
}

void split(Expr x, std::span<Expr> parts) {
  const Argument whole(x, "split");
  const Index count = std::ssize(parts);
  // One look-up serves all the parts: their signatures are made in a row, and the last has the key.
  Interned part =
      whole.recorder.intern({Op::slice, KeyScheme::split, whole.type, narrow(count)}, [&] {
        const Index extent = whole.shape()[whole.true_axis(0)];
        if (count == 0 || extent % count != 0) {
          whole.fail("shape {} does not divide into {} equal parts", whole.shape(), count);
        }
        const Index length = extent / count;
        for (Index i = 1; i < count; ++i) {
          whole.recorder.add_signature(slice_signature(whole, (i - 1) * length, i * length));
        }
        return slice_signature(whole, extent - length, extent);
      });
  part.signature = part.signature - narrow(count - 1);
  whole.recorder.append_each(part, whole.node, parts);
}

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
  Recorder& recorder = first.recorder;
  const auto nodes = recorder.nodes_of(parts, "cat");
  const Tape& tape = recorder.tape();
  // A key has a fixed size, so each part is keyed with the signature of the parts before it.
  Interned head{kNone, kNone};
  for (const NodeId node : nodes) {
    const TypeId type = tape.nodes[node].type;
    if (dtype_of(type) != first.dtype()) return rearrange_and_cat(parts, dim);
    head = recorder.intern({Op::cat, head.signature, type}, [&] {
      const Shape& part = tape.types.shape(type);
      const Shape shape = head.type == kNone ? at_least_vector(part)
                                             : joined(first, tape.types.shape(head.type), part, 0);
      return Signature{Op::cat, recorder.intern(shape, first.dtype())};
    });
  }
  return recorder.append(head, nodes);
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
