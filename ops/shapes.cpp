#include <bitset>

#include <copse/ops/shapes.h>

#include "ops/recording/broadcast.h"
#include "ops/recording/layout.h"
#include "ops/recording/rows.h"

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

/// The positions from `start` on along the second axis, as many as fill `shape`. It copies nothing.
Expr slice_columns(const Argument& x, Index start, const Shape& shape) {
  const Argument rows = as_rows(x);
  const std::uint32_t unit = size_of_axes(x.shape(), 2, x.rank()) * floats_per_element(x.dtype());
  return record_slice(rows, x.recorder.intern(shape, x.dtype(), Batching::rows),
                      narrow(start) * unit);
}

Index length_of_parts(const Argument& whole, int dim, Index count) {
  const Index extent = whole.shape()[whole.true_axis(dim)];
  if (count == 0 || extent % count != 0) {
    whole.fail("shape {} does not divide into {} equal parts", whole.shape(), count);
  }
  return extent / count;
}

/// Adds the signatures of all but the last of the equal parts of a value, and returns that one.
Signature add_parts(const Argument& whole, Index count) {
  const Index length = length_of_parts(whole, 0, count);
  const auto part = [&](Index i) {
    Signature signature = slice_signature(whole, i * length, (i + 1) * length);
    signature.attributes.name = "split";
    return signature;
  };
  for (Index i = 0; i + 1 < count; ++i) whole.recorder.add_signature(part(i));
  return part(count - 1);
}

[[gnu::noinline]] void split_in_general(Expr x, std::span<Expr> parts, int dim) {
  const Composite whole(x, "split");
  if (dim == 0 ? is_plain(whole.type) : dim == -1 && whole.is_plain_vector()) {
    const SignatureKey key(Op::slice, KeyScheme::split, whole.type, narrow(parts.size()));
    const Interned last =
        whole.recorder.intern(key, [&] { return add_parts(whole, std::ssize(parts)); });
    return whole.recorder.append_parts(last, whole.node, parts);
  }
  const Index length = length_of_parts(whole, dim, std::ssize(parts));
  for (Index i = 0; i < std::ssize(parts); ++i) {
    parts[i] = slice(whole, dim, i * length, (i + 1) * length);
  }
}

}  // namespace

Expr reshape(Expr x, const IndexList& shape) {
  const Composite whole(x, "reshape", std::tie(x, shape));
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
  const Composite whole(x, "flatten", std::tie(x, start, end));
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
  const Composite whole(x, "flatten_last", std::tie(x, count));
  if (count < 1 || count > whole.rank()) {
    whole.fail("cannot merge {} axes of shape {}", count, whole.shape());
  }
  return flatten(x, -count);
}

Expr squeeze(Expr x, int dim) {
  const Composite whole(x, "squeeze", std::tie(x, dim));
  const int axis = whole.axis(dim);
  Extents extents = extents_of(whole.shape());
  if (!extents.empty() && extents[axis] == 1) extents.erase(extents.begin() + axis);
  return reinterpret(whole, shape_from(extents));
}

Expr unsqueeze(Expr x, int dim) {
  const Composite whole(x, "unsqueeze", std::tie(x, dim));
  Extents extents = extents_of(whole.shape());
  const int axis = whole.axis(dim, whole.rank() + 1);
  extents.insert(extents.begin() + axis, 1);
  // A sample with one row must not take the new axis for its rows, as the others would not.
  if (axis == 0 && whole.batching() == Batching::rows) {
    return rearrange(whole, shape_from(extents), Batching::ragged);
  }
  return reinterpret(whole, shape_from(extents));
}

Expr transpose(Expr x, int dim0, int dim1) {
  const Composite whole(x, "transpose", std::tie(x, dim0, dim1));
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
  const Composite whole(x, "t", std::tie(x));
  return transpose(x, 0, whole.rank() < 2 ? 0 : 1);
}

Expr permute(Expr x, const IndexList& dims) {
  const Composite whole(x, "permute", std::tie(x, dims));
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
  const Composite whole(x, "expand", std::tie(x, shape));
  Layout layout = broadcast_layout(whole, shape);
  const int rank = static_cast<int>(layout.extents.size());
  if (!is_fixed(whole.type) || rank < 2 || (rank == whole.rank() && whole.shape()[0] != 1)) {
    return take(whole, layout);
  }
  // One row for any number of them, which is likely to be the sample's own.
  const Index rows = std::exchange(layout.extents.front(), 1);
  const Argument row = whole.beside(take(whole, layout));
  return take_rows(row, 0, 0, with_extent(row.shape(), 0, rows), Batching::rows);
}

Expr expand_as(Expr x, Expr other) {
  const Composite whole(x, "expand_as", std::tie(x, other));
  return expand(x, whole.beside(other).shape());
}

Expr select(Expr x, int dim, Index index) {
  const Composite whole(x, "select", std::tie(x, dim, index));
  const int axis = whole.true_axis(dim);
  Layout layout(whole.shape());
  const Index extent = layout.extents[axis];
  if (index < -extent || index >= extent) {
    whole.fail("index {} is outside dim {} of shape {} in sample {}", index, dim, whole.shape(),
               whole.recorder.context().sample);
  }
  if (index < 0) index += extent;
  layout.offset = index * layout.steps[axis];
  layout.extents.erase(layout.extents.begin() + axis);
  layout.steps.erase(layout.steps.begin() + axis);
  const Shape shape = shape_from(layout.extents);
  if (axis == 0) {
    const bool ragged = whole.batching() == Batching::ragged;
    return take_rows(whole, index, 1, shape, ragged ? Batching::ragged : Batching::fixed);
  }
  if (axis == 1 && whole.is_host_known()) return slice_columns(whole, index, shape);
  return take(whole, layout);
}

Expr slice(Expr x, int dim, Index start, Index end, Index step) {
  const Argument whole(x, "slice");
  const std::tuple arguments(x, dim, start, end, step);
  const int axis = whole.true_axis(dim);
  if (step < 1) whole.fail("step {} is not positive", step);
  const Index extent =
      is_fixed(whole.type) ? whole.tape().types.shape(whole.type)[axis] : whole.shape()[axis];
  start = std::clamp<Index>(start < 0 ? start + extent : start, 0, extent);
  end = std::clamp(end < 0 ? end + extent : end, start, extent);
  if (whole.is_plain_vector() && step == 1) {
    const Interned interned =
        whole.recorder.intern({Op::slice, whole.type, narrow(start), narrow(end)},
                              [&] { return slice_signature(whole, start, end); });
    return whole.recorder.append(interned, std::array{whole.node});
  }
  const Composite op(x, "slice", arguments);
  Layout layout(whole.shape());
  step = std::min(step, extent + 1);
  layout.offset = start * layout.steps[axis];
  layout.extents[axis] = (end - start + step - 1) / step;
  layout.steps[axis] *= step;
  const Shape shape = shape_from(layout.extents);
  const Batching batching = whole.batching();
  if (axis == 0 && batching != Batching::ragged && (shape.rank() > 1 || !is_fixed(whole.type))) {
    return take_rows(whole, start, step, shape, Batching::rows);
  }
  if (axis == 0 && step == 1) return take_rows(whole, start, 1, shape, batching);
  if (axis == 1 && step == 1 && (batching == Batching::rows || whole.is_host_known())) {
    return slice_columns(whole, start, shape);
  }
  return take(whole, layout);
}

void split(Expr x, std::span<Expr> parts) { split(x, parts, 0); }

void split(Expr x, std::span<Expr> parts, int dim) {
  const bool is_first_axis =
      dim == 0 || (dim == -1 && Recorder::is_recent(x) && Recorder::typed_shape(x).rank() == 1);
  if (!is_first_axis || !Recorder::try_split(x, parts)) split_in_general(x, parts, dim);
}

namespace {

Argument first_of(std::span<const Expr> parts, const char* op) {
  if (parts.empty()) fail(op, "needs at least one part");
  return {parts.front(), op};
}

Shape at_least_vector(const Shape& shape) { return shape.rank() == 0 ? Shape{1} : shape; }

Shape joined(const Argument& first, const Shape& head, const Shape& part, int axis) {
  const Shape tail = at_least_vector(part);
  if (tail.rank() != head.rank()) {
    first.fail("shapes {} and {} differ in their numbers of axes in sample {}", head, part,
               first.sample());
  }
  if (with_extent(head, axis, 0) != with_extent(tail, axis, 0)) {
    first.fail("shapes {} and {} differ beyond dim {} in sample {}", head, part, axis,
               first.sample());
  }
  return with_extent(head, axis, head[axis] + tail[axis]);
}

/// Joins parts along the first axis that their types have, if they are all fixed or all rows and of
/// one dtype. If not, it gives nothing.
std::optional<Expr> cat_by_types(const Argument& first, std::span<const Expr> parts) {
  Recorder& recorder = first.recorder;
  const auto nodes = recorder.nodes_of(parts, "cat");
  const Tape& tape = recorder.tape();
  // A key has a fixed size, so each part is keyed with the signature of the parts before it.
  Interned head{kNone, kNone};
  for (const NodeId node : nodes) {
    const TypeId type = tape.nodes[node].type;
    if (!same_kind(type, first.type)) return std::nullopt;
    head = recorder.intern({Op::cat, head.signature, type}, [&] {
      const Shape& part = tape.types.shape(type);
      const Shape shape = head.type == kNone ? at_least_vector(part)
                                             : joined(first, tape.types.shape(head.type), part, 0);
      return Signature{Op::cat,
                       with_batching(recorder.intern(shape, first.dtype()), first.batching())};
    });
  }
  return recorder.append_sized(head, first.value_type().extent, nodes);
}

/// Parts of any types, and what joining them along an axis gives.
struct Join {
  Join(const Argument& first, std::span<const Expr> given, int axis)
      : parts(given.begin(), given.end()),
        type{with_extent(at_least_vector(first.shape()), axis, 0), first.dtype()} {
    for (const Expr each : parts) {
      const Argument part = first.beside(each);
      type = {joined(first, type.shape, part.shape(), axis), promote(type.dtype, part.dtype())};
      all_fixed = all_fixed && is_fixed(part.type);
      all_scalars = all_scalars && part.rank() == 0;
      all_known = all_known && part.is_host_known();
      any_rows = any_rows || part.batching() == Batching::rows;
    }
    for (Expr& part : parts) part = to(part, type.dtype);
  }

  std::vector<Expr> parts;
  TensorType type;
  bool all_fixed = true, all_scalars = true, all_known = true, any_rows = false;
};

/// The commonest case, which has a key of its own for `Recorder::try_by_types`.
Expr cat_two_vectors(const Argument& left, const Argument& right) {
  const Interned interned =
      left.recorder.intern({Op::cat, KeyScheme::by_types, left.type, right.type}, [&] {
        const Shape shape = joined(left, left.shape(), right.shape(), 0);
        return Signature{Op::cat, left.recorder.intern(shape, DType::float32)};
      });
  return left.recorder.append(interned, std::array{left.node, right.node});
}

[[gnu::noinline]] Expr cat_in_general(std::span<const Expr> given, int dim) {
  if (const Argument first = first_of(given, "cat");
      (dim == 0 || dim == -1) && first.is_plain_vector()) {
    if (const Argument last = first.beside(given.back());
        given.size() == 2 && is_plain(last.type)) {
      return cat_two_vectors(first, last);
    }
    if (const auto vector = cat_by_types(first, given)) return *vector;
  }
  const Composite op(given.front(), "cat", std::tie(given, dim));
  const int axis = op.axis(dim);
  Join join(op, given, axis);
  const Shape& shape = join.type.shape;
  const auto first = [&] { return op.beside(join.parts.front()); };
  const bool are_matrices = shape.rank() > 1 && (join.any_rows || join.all_fixed);
  if (axis == 0 && (are_matrices || join.all_scalars || join.all_known)) {
    return cat_rows(first(), join.parts, shape);
  }
  // The rest copy. A kernel joins along the first axis of what it is given: a value, or each row.
  const bool by_rows = axis > 0 && !join.all_fixed && (join.any_rows || shape.rank() == 2);
  const int front = by_rows ? 1 : 0;
  for (Expr& part : join.parts) {
    if (by_rows) part = as_rows(op.beside(part));
    if (axis != front) part = transpose(part, front, axis);
    if (by_rows) part = as_rows(op.beside(part));
  }
  std::optional<Expr> result =
      by_rows || join.all_fixed ? cat_by_types(first(), join.parts) : std::nullopt;
  if (!result) {
    const Shape moved = with_extent(with_extent(shape, axis, shape[0]), 0, shape[axis]);
    result = record_ragged({Op::cat}, first(), op.recorder.nodes_of(join.parts, "cat"),
                           op.recorder.intern(moved, join.type.dtype, Batching::ragged));
  }
  return axis == front ? *result : transpose(*result, front, axis);
}

}  // namespace

Expr cat(std::span<const Expr> parts, int dim) {
  Expr result;
  const bool is_done = parts.size() == 2 && (dim == 0 || dim == -1) &&
                       Recorder::try_by_types<0>(Op::cat, result, {}, parts[0], parts[1]);
  return is_done ? result : cat_in_general(parts, dim);
}

Expr stack(std::span<const Expr> parts, int dim) {
  const Composite first(first_of(parts, "stack"), "stack", std::tie(parts, dim));
  const Shape shape = first.shape();
  // A stack of values that do not vary in shape is rows, however many there are.
  bool makes_rows = first.axis(dim, shape.rank() + 1) == 0;
  for (const Expr& each : parts) {
    const Argument part = first.beside(each);
    if (part.value_type() != first.value_type() && part.shape() != shape) {
      first.fail("part 0 has shape {}, but part {} has shape {} in sample {}", shape,
                 &each - parts.data(), part.shape(), first.sample());
    }
    makes_rows =
        makes_rows && part.dtype() == first.dtype() &&
        (is_fixed(part.type) || (part.batching() == Batching::ragged && shape.rank() == 1));
  }
  if (makes_rows) {
    Extents extents = extents_of(shape);
    extents.insert(extents.begin(), std::ssize(parts));
    return cat_rows(first, parts, shape_from(extents));
  }
  std::vector<Expr> raised(parts.begin(), parts.end());
  for (Expr& part : raised) part = unsqueeze(part, dim);
  return cat(raised, dim);
}

}  // namespace copse
