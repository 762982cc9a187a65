#include <algorithm>

#include <copse/normalization.h>

#include "nn/layers/parts.h"
#include "ops/recording/record.h"

namespace copse {

using namespace detail;

namespace {

double checked_epsilon(double epsilon, const char* layer) {
  if (!(epsilon >= 0)) fail(layer, "epsilon {} is not zero or more", epsilon);
  return epsilon;
}

Parameter frozen(Parameter parameter) {
  parameter.set_requires_grad(false);
  return parameter;
}

/// The number of rows in an argument of a batch norm.
Index count_rows(const Argument& x, Index features) {
  x.require_real();
  if (x.rank() < 1 || x.rank() > 2 || x.shape()[-1] != features) {
    x.fail("takes shape [rows, {0}] or [{0}], but got {1} in sample {2}", features, x.shape(),
           x.sample());
  }
  return x.rank() == 1 ? 1 : x.shape()[0];
}

/// Moves `average` a `share` of the way to `sample`. Returns false instead if that is not finite.
bool move_average(Parameter average, const Tensor& sample, double scale, double share) {
  const std::vector<double> terms = sample.to_vector<double>();
  if (!std::ranges::all_of(terms, [](double x) { return std::isfinite(x); })) return false;
  Tensor moved = average.value();
  std::ranges::transform(moved.values(), terms, moved.values().begin(), [&](double old, double x) {
    return static_cast<float>(std::lerp(old, scale * x, share));
  });
  average.assign(moved);
  return true;
}

}  // namespace

LayerNorm::LayerNorm(ParameterSet& parameters, const std::string& name, const IndexList& shape,
                     double epsilon)
    : weight(parameters.add(part_name(name, "weight"), Shape(shape.values()), init::constant(1))),
      bias(parameters.add(part_name(name, "bias"), weight.shape(), init::constant(0))),
      epsilon_(checked_epsilon(epsilon, "LayerNorm")) {}

Expr LayerNorm::operator()(Expr x) const {
  Graph& graph = Recorder::of(x, "LayerNorm").graph();
  return layer_norm(x, weight.shape(), graph.parameter(weight), graph.parameter(bias), epsilon_);
}

BatchNorm::BatchNorm(ParameterSet& parameters, const std::string& name, Index features,
                     const BatchNormOptions& options)
    : weight(parameters.add(part_name(name, "weight"), {features}, init::constant(1))),
      bias(parameters.add(part_name(name, "bias"), {features}, init::constant(0))),
      running_mean(
          frozen(parameters.add(part_name(name, "running_mean"), {features}, init::constant(0)))),
      running_var(
          frozen(parameters.add(part_name(name, "running_var"), {features}, init::constant(1)))),
      batches_tracked_(
          frozen(parameters.add(part_name(name, "num_batches_tracked"), {}, init::constant(0)))),
      options_{checked_epsilon(options.epsilon, "BatchNorm"),
               checked_rate(options.momentum, "BatchNorm", "momentum")} {}

Expr BatchNorm::operator()(Expr x, bool training) const {
  const Composite op(x, "BatchNorm");
  const Index rows = count_rows(op, weight.shape()[0]);
  Graph& graph = op.recorder.graph();
  const auto normalised = [&](Expr centred, Expr variance) {
    return centred * (graph.parameter(weight) * rsqrt(variance + options_.epsilon)) +
           graph.parameter(bias);
  };
  if (!training) {
    return normalised(x - detach(graph.parameter(running_mean)),
                      detach(graph.parameter(running_var)));
  }

  op.recorder.evaluator("update running statistics; apply BatchNorm outside it");
  if (op.rank() == 1) {
    op.fail("a lone vector has no statistics; pass the list of all samples' vectors");
  }
  const auto count = static_cast<double>(std::max<Index>(rows, 1));
  const Expr total = sum(x, 0), centred = x - total / count, squares = sum(centred * centred, 0);
  if (rows > 1 && !op.recorder.in_gradcheck()) {
    const auto on_value = [&](Expr value, auto hook) {
      op.recorder.value_hooks().emplace(op.beside(value).node, std::move(hook));
    };
    on_value(total, [layer = *this, count](const Tensor& value) {
      move_average(layer.running_mean, value, 1 / count, layer.options_.momentum);
    });
    on_value(squares, [layer = *this, count](const Tensor& value) {
      if (!move_average(layer.running_var, value, 1 / (count - 1), layer.options_.momentum)) return;
      Parameter batches = layer.batches_tracked_;
      batches.assign(Tensor({}, std::vector{batches.value().item<float>() + 1}));
    });
  }
  return normalised(centred, squares / count);
}

std::vector<Expr> BatchNorm::operator()(std::span<const Expr> parts, bool training) const {
  std::vector<Expr> results(parts.begin(), parts.end());
  if (!training || parts.empty()) {
    for (Expr& result : results) result = (*this)(result, false);
    return results;
  }
  const Composite op(parts.front(), "BatchNorm");
  const Index features = weight.shape()[0];
  const auto is_vector = [&](Expr part) { return op.beside(part).rank() == 1; };
  for (Expr& matrix : results) {
    count_rows(op.beside(matrix), features);
    if (is_vector(matrix)) matrix = unsqueeze(matrix, 0);
  }
  const Expr all = (*this)(cat(results), true);
  for (Index i = 0, first = 0; i < std::ssize(parts); ++i) {
    const Index end = first + count_rows(op.beside(parts[i]), features);
    results[i] = is_vector(parts[i]) ? select(all, 0, first) : slice(all, 0, first, end);
    first = end;
  }
  return results;
}

}  // namespace copse
