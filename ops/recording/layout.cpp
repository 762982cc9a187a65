#include "ops/recording/layout.h"

#include "ops/recording/rows.h"

namespace copse::detail {
namespace {

/// If a layout takes each of `size` elements in turn and only repeats it along its last axes, how
/// often it does so. Such a broadcast has a simpler kernel than a strided walk, as does its
/// gradient.
std::optional<Index> repeats_of_each(const Layout& layout, Index size) {
  std::size_t axis = layout.extents.size();
  Index repeats = 1, covered = 1;
  for (; axis > 0 && layout.steps[axis - 1] == 0; --axis) repeats *= layout.extents[axis - 1];
  if (axis == layout.extents.size()) return std::nullopt;
  for (; axis > 0; covered *= layout.extents[--axis]) {
    if (layout.extents[axis - 1] != 1 && layout.steps[axis - 1] != covered) return std::nullopt;
  }
  return covered == size ? std::optional(repeats) : std::nullopt;
}

/// The layout within one row, if each row of the result comes from the same row of `shape`.
std::optional<Layout> within_rows(const Layout& layout, const Shape& shape) {
  const Index row_size = size_of_axes(shape, 1, shape.rank());
  if (layout.extents.empty() || layout.extents[0] != shape[0] || layout.steps[0] != row_size) {
    return std::nullopt;
  }
  Layout row = layout;
  row.extents.erase(row.extents.begin());
  row.steps.erase(row.steps.begin());
  Index last = row.offset;
  for (std::size_t axis = 0; axis < row.steps.size(); ++axis) {
    last += (row.extents[axis] - 1) * row.steps[axis];
  }
  return last < row_size ? std::optional(row) : std::nullopt;
}

/// Calls `record(op, dims, data)` for the kernel that walks a layout over `size` elements.
template <class Record>
Expr record_walk(const Layout& layout, Index size, const Record& record) {
  if (const auto repeats = repeats_of_each(layout, size)) {
    return record(Op::expand, RunDims{narrow(size), narrow(*repeats)}, Data{});
  }
  return record(Op::take_strided, Dims{}, std::bit_cast<StridesWords>(layout.strides()));
}

/// Whether a layout takes all of `size` elements, in order.
bool takes_all(const Layout& layout, Index size) {
  const Strides strides = layout.strides();
  return static_cast<Index>(strides.size()) == size &&
         (size <= 1 || (strides.extents[0] == size && strides.steps[0] == 1));
}

}  // namespace

Layout::Layout(const Shape& shape) : extents(extents_of(shape)), steps(extents.size(), 1) {
  for (std::size_t axis = steps.size(); axis-- > 1;) steps[axis - 1] = steps[axis] * extents[axis];
}

Strides Layout::strides() const {
  Strides strides{.offset = narrow(offset)};
  std::size_t used = 0;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    const std::uint32_t extent = narrow(extents[axis]);
    if (extent == 1) continue;
    if (used > 0 && steps[axis] == Index{strides.steps[used - 1]} * strides.extents[used - 1]) {
      strides.extents[used - 1] *= extent;
    } else {
      strides.extents[used] = extent;
      strides.steps[used++] = narrow(steps[axis]);
    }
  }
  return strides;
}

Layout broadcast_layout(const Argument& x, const IndexList& shape) {
  const auto wanted = shape.values();
  const auto refuse = [&] { x.fail("shape {} does not broadcast to {}", x.shape(), shape); };
  const Index added = std::ssize(wanted) - x.rank();
  if (added < 0) refuse();
  Layout layout(x.shape());
  layout.extents.insert(layout.extents.begin(), added, 1);
  layout.steps.insert(layout.steps.begin(), added, 0);
  for (Index axis = 0; axis < std::ssize(wanted); ++axis) {
    if (wanted[axis] == layout.extents[axis] || (wanted[axis] == -1 && axis >= added)) continue;
    if (layout.extents[axis] != 1 || wanted[axis] < 0) refuse();
    layout.extents[axis] = wanted[axis];
    layout.steps[axis] = 0;
  }
  return layout;
}

Expr take(const Argument& x, const Layout& layout, bool ragged) {
  const TensorType result{shape_from(layout.extents), x.dtype()};
  const Shape shape = x.shape();
  if (layout == Layout(shape)) return reinterpret(x, shape);
  if (is_fixed(x.type) && !ragged) {
    if (takes_all(layout, shape.size())) return reinterpret(x, result.shape);
    return record_walk(layout, shape.size(), [&](Op op, Dims dims, Data data) {
      return record(op, {x}, result, dims, data);
    });
  }
  const bool has_rows = x.batching() == Batching::rows && !ragged;
  if (const auto row = has_rows ? within_rows(layout, shape) : std::nullopt) {
    const Index row_size = layout.steps.front();
    if (takes_all(*row, row_size)) return reinterpret(x, result.shape);
    return record_walk(*row, row_size, [&](Op op, Dims dims, Data data) {
      return record_rows(op, {x}, result, dims, data);
    });
  }
  // It walks even where an extent of 1 makes that needless, to keep in step with other samples.
  return record_walk(layout, shape.size(), [&](Op op, Dims dims, Data data) {
    return record_ragged({op}, {x}, result, Batching::ragged, dims, data);
  });
}

Expr place(const Argument& x, const Layout& layout, const Shape& whole) {
  return record(Op::add_strided, {x}, {whole, x.dtype()}, {},
                std::bit_cast<StridesWords>(layout.strides()));
}

Expr reinterpret(const Argument& x, const Shape& shape) {
  Recorder& recorder = x.recorder;
  const Shape own = x.shape();
  if (shape == own && !recorder.context().no_grad) return x;
  const bool keeps_rows = x.batching() == Batching::rows && shape.rank() > 0 &&
                          shape[0] == own[0] &&
                          size_of_axes(shape, 1, shape.rank()) == size_of_axes(own, 1, own.rank());
  // A user's vector that is made a matrix varies as if it had been given as one.
  const bool is_given_matrix =
      shape.rank() > 1 && x.tape().signature_of(x.node).op == Op::input && !recorder.is_tracing();
  if (is_fixed(x.type) ? is_given_matrix : !keeps_rows) {
    return rearrange(x, shape, Batching::ragged);
  }
  return record_slice(x, recorder.intern(shape, x.dtype(), x.batching()), 0);
}

Expr record_slice(const Argument& x, ValueType result, std::uint32_t offset) {
  const bool known = x.is_host_known();
  // The key has the floats that are cut from, since they are the same for all rows of a bucket.
  const std::uint32_t source = x.tape().types.width(x.type);
  const Interned interned = x.recorder.intern(
      {Op::slice, known ? KeyScheme::known_part : KeyScheme::part, source, result.id, offset}, [&] {
        return Signature{.op = Op::slice, .type = result.id, .offset = offset, .host_known = known};
      });
  return x.recorder.append_sized(interned, result.extent, std::array{x.node});
}

}  // namespace copse::detail
