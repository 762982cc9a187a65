#include "ops/recording/rows.h"

namespace copse::detail {

namespace {

/// The type of `count` rows like those of `x`.
ValueType rows_like(const Argument& x, Index count) {
  const std::uint32_t row_size = x.tape().types.width(x.type);
  const bool fits = count <= Shape::kMaxSize / std::max(row_size, 1U);
  if (x.batching() == Batching::rows && fits && row_size > 0) return {x.type, narrow(count)};
  return x.recorder.intern(with_extent(x.shape(), 0, count), x.dtype(), Batching::rows);
}

}  // namespace

Expr rearrange(const Argument& x, const Shape& shape, Batching batching) {
  // Rows may have to be copied to lie end to end, and the host then no longer has them.
  const bool known = x.is_host_known() && x.batching() != Batching::rows;
  return record_ragged({.op = Op::reshape, .host_known = known}, {x}, {shape, x.dtype()}, batching);
}

Argument as_rows(const Argument& x) {
  return x.batching() == Batching::rows ? x : x.beside(rearrange(x, x.shape(), Batching::rows));
}

Argument as_fixed(const Argument& x) {
  return is_fixed(x.type) ? x : x.beside(rearrange(x, x.shape(), Batching::fixed));
}

Expr take_rows(const Argument& x, Index start, Index step, const Shape& shape, Batching batching) {
  return record_ragged(
      {.op = Op::take_rows, .parameter = parameter_in(x), .host_known = x.is_host_known()}, {x},
      {shape, x.dtype()}, batching, {}, std::array{narrow(start), narrow(step)});
}

Expr pick_rows(const Argument& x, const Argument& positions) {
  return record_ragged(
      {.op = Op::pick_rows, .parameter = parameter_in(x), .host_known = x.is_host_known()}, x,
      std::array{loosened(x), positions.node}, rows_like(x, positions.size()));
}

Expr cat_rows(const Argument& first, std::span<const Expr> parts, const Shape& shape) {
  const bool known =
      std::ranges::all_of(parts, [&](Expr part) { return first.beside(part).is_host_known(); });
  return record_ragged({.op = Op::cat_rows, .host_known = known}, first,
                       first.recorder.nodes_of(parts, first.op),
                       first.recorder.intern(shape, first.dtype(), Batching::rows));
}

Expr combine_rows(Op op, const Argument& x, const Shape& shape) {
  const Batching batching = x.batching() == Batching::ragged ? Batching::ragged : Batching::fixed;
  return record_ragged({op}, {x}, {shape, x.dtype()}, batching);
}

Expr combine_rows(Op op, const Argument& x, const Argument& segments, Index size) {
  return record_ragged({op}, x, std::array{loosened(x), segments.node}, rows_like(x, size));
}

ParameterId parameter_in(const Argument& x) {
  const Signature& signature = x.tape().signature_of(x.node);
  return signature.op == Op::parameter ? signature.parameter : kNone;
}

}  // namespace copse::detail
