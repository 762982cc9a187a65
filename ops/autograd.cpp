#include <cmath>

#include <copse/ops/autograd.h>

#include "ops/recording/record.h"

namespace copse {

using namespace detail;

namespace {

using Hook = std::function<void(const Tensor&)>;

Interned intern_identity(const Argument& x, Op op, Flow flow) {
  return x.recorder.intern({op, x.type, static_cast<std::uint32_t>(flow)}, [&] {
    // A watcher gets its value's gradient whole, so it does not go row by row.
    return Signature{
        .op = op,
        .type = x.type,
        .ragged = op == Op::watch ? !is_fixed(x.type) : x.batching() == Batching::ragged,
        .attributes = {.operand_dtype = x.dtype(), .flow = flow}};
  });
}

/// A traced cell's inputs only stand in for those of its calls, which may well require a gradient.
bool may_require_grad(const Argument& x) {
  return x.recorder.is_tracing() || Expr(x).requires_grad();
}

Expr watch(const Argument& x, Flow flow, Hook hook) {
  Watchers& watchers = x.recorder.watchers();
  watchers.push_back({x.tape().nodes.end_id(), std::move(hook)});
  return x.recorder.append_sized(intern_identity(x, Op::watch, flow), x.value_type().extent,
                                 std::array{x.node}, std::array{watchers.last_id().index()});
}

}  // namespace

Expr detach(Expr x) {
  const Composite value(x, "detach", std::tie(x));
  return value.recorder.append_sized(intern_identity(value, Op::copy, Flow::never),
                                     value.value_type().extent, std::array{value.node});
}

Expr with_grad(Expr x) {
  const Composite value(x, "with_grad");
  if (!is_floating(value.dtype())) {
    value.fail("a value of {} cannot have a gradient", value.dtype());
  }
  return watch(value.beside(detach(x)), Flow::always, {});
}

Expr retain_grad(Expr x) {
  const Composite value(x, "retain_grad");
  if (!may_require_grad(value)) {
    value.fail("the value does not require a gradient; use `with_grad`");
  }
  return watch(value, Flow::if_operands_do, {});
}

Expr assign(Expr x, Expr y) {
  const Composite replaced(x, "assign", std::tie(x, y));
  const Argument value = replaced.beside(y);
  const Interned copy = value.recorder.intern({Op::copy, KeyScheme::assign, value.type}, [&] {
    return Signature{.op = Op::copy,
                     .type = value.type,
                     .ragged = value.batching() == Batching::ragged,
                     .given_operands = 2,
                     .attributes = {.operand_dtype = value.dtype()}};
  });
  return value.recorder.append_sized(copy, value.value_type().extent, std::array{value.node},
                                     std::array{value.node, replaced.node});
}

Expr on_grad(Expr x, std::function<void(const Tensor& gradient)> hook) {
  const Composite value(x, "on_grad");
  if (!hook) value.fail("the hook is empty");
  return may_require_grad(value) ? watch(value, Flow::if_operands_do, std::move(hook)) : x;
}

Expr debug_grad(Expr x,
                std::function<void(const Tensor& gradient, bool has_nan, bool has_large)> hook) {
  const Composite value(x, "debug_grad");
  if (!hook) value.fail("the hook is empty");
  return on_grad(x, [hook = std::move(hook)](const Tensor& gradient) {
    const std::vector<double> elements = gradient.to_vector<double>();
    hook(gradient, std::ranges::any_of(elements, [](double g) { return std::isnan(g); }),
         std::ranges::any_of(elements, [](double g) { return g >= 1e6; }));
  });
}

NoGrad::NoGrad(Graph& graph)
    : recorder_(Recorder::of(graph)), was_active_(recorder_.set_no_grad(true)) {}

NoGrad::~NoGrad() { recorder_.set_no_grad(was_active_); }

}  // namespace copse
