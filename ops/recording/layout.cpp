#include "ops/recording/layout.h"

namespace copse::detail {

Layout::Layout(const Shape& shape) : extents(extents_of(shape)) {
  for (int axis = 1; axis <= shape.rank(); ++axis) {
    steps.push_back(size_of_axes(shape, axis, shape.rank()));
  }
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

Expr take(const Argument& x, const Layout& layout) {
  const TensorType result{shape_from(layout.extents), x.dtype()};
  const Strides strides = layout.strides();
  const Index size = x.shape().size();
  const Index run = strides.extents[0];
  if (result.shape.size() == size && (size <= 1 || (run == size && strides.steps[0] == 1))) {
    return reinterpret(x, result.shape);
  }
  // A broadcast along the last axes has a simpler kernel than a strided walk, as does its gradient.
  if (result.shape.size() == size * run && strides.steps[0] == 0 &&
      (size == 1 || (strides.extents[1] == size && strides.steps[1] == 1))) {
    return record(Op::expand, {x}, result, RunDims{narrow(size), narrow(run)});
  }
  return record(Op::take_strided, {x}, result, {}, std::bit_cast<StridesWords>(strides));
}

Expr place(const Argument& x, const Layout& layout, const Shape& whole) {
  return record(Op::add_strided, {x}, {whole, x.dtype()}, {},
                std::bit_cast<StridesWords>(layout.strides()));
}

Expr reinterpret(const Argument& x, const Shape& shape) {
  const TypeId result = x.recorder.intern(shape, x.dtype());
  if (result == x.type && !x.recorder.context().no_grad) return x;
  const Interned interned = x.recorder.intern({Op::slice, KeyScheme::reshape, x.type, result}, [&] {
    return Signature{Op::slice, result};
  });
  return x.recorder.append(interned, std::array{x.node});
}

}  // namespace copse::detail
