#include <bitset>
#include <cmath>
#include <limits>

#include <copse/ops.h>

#include "ops/recording/broadcast.h"
#include "ops/recording/layout.h"
#include "ops/recording/rows.h"

namespace copse {

using namespace detail;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Axes = std::bitset<Shape::kMaxRank>;

/// The axes that `dims` names, or all if it is empty.
Axes named_axes(const Argument& x, const IndexList& dims) {
  const int rank = x.rank();
  Axes axes;
  for (const Index dim : dims.values()) {
    if (axes.test(x.axis(dim, rank))) x.fail("dims {} name an axis twice", dims);
    axes.set(x.axis(dim, rank));
  }
  return axes.none() ? ~axes : axes;
}

/// How many elements a reduction over `dims` combines.
double run_length(const Argument& x, const IndexList& dims) {
  const Axes axes = named_axes(x, dims);
  const Shape shape = x.shape();
  Index length = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) length *= axes.test(axis) ? shape[axis] : 1;
  return static_cast<double>(length);
}

/// How many of the last axes `dims` names, or 0 if it names others too.
int trailing_axes(const Argument& x, const IndexList& dims) {
  const Axes axes = named_axes(x, dims);
  int first = x.rank();
  while (first > 0 && axes.test(first - 1)) --first;
  return (axes << (Shape::kMaxRank - first)).none() ? x.rank() - first : 0;
}

/// A tensor seen as runs of the elements that a reduction combines.
struct Runs {
  Runs(const Argument& x, const IndexList& dims, bool keepdim)
      : reduced(named_axes(x, dims)), layout(Shape{}) {
    const Layout from(x.shape());
    const int rank = x.rank();
    Extents extents;
    for (const bool last : {false, true}) {
      for (int axis = 0; axis < rank; ++axis) {
        if (reduced.test(axis) != last) continue;
        layout.extents.push_back(from.extents[axis]);
        layout.steps.push_back(from.steps[axis]);
        (last ? length : count) *= narrow(from.extents[axis]);
      }
    }
    for (int axis = 0; axis < rank; ++axis) {
      if (!reduced.test(axis) || keepdim) {
        extents.push_back(reduced.test(axis) ? 1 : from.extents[axis]);
      }
    }
    result = shape_from(extents);
  }

  Axes reduced;
  Layout layout;  ///< With the reduced axes last.
  std::uint32_t count = 1, length = 1;
  Shape result;
};

/// Records a function of the runs that the last `run_axes` axes of `x` make. If it has to take `x`
/// whole, its result has that `batching`.
Expr record_runs(Op op, Operands operands, int run_axes, const TensorType& result,
                 Batching batching, Data data = {}, Index kept = 0) {
  const Argument& x = *operands.begin();
  const Shape shape = x.shape();
  const int last = std::max(shape.rank() - run_axes, 0);
  const bool by_rows = x.batching() == Batching::rows && last > 0 && batching == Batching::rows;
  const RunDims dims{size_of_axes(shape, by_rows ? 1 : 0, last),
                     size_of_axes(shape, last, shape.rank()), narrow(kept)};
  return by_rows ? record_rows(op, operands, result, dims, data)
                 : record(op, operands, result, dims, data, batching);
}

Expr reduce(Op op, const Argument& x, const IndexList& dims, bool keepdim) {
  x.require_arithmetic(x.dtype());
  const Runs runs(x, dims, keepdim);
  if (op != Op::reduce_sum && runs.length == 0) {
    x.fail("there are no elements to choose from in shape {} in sample {}", x.shape(), x.sample());
  }
  const bool has_rows = x.batching() == Batching::rows;
  // A sum of rows is a list whatever their batching, since the order of its terms decides its bits.
  if (runs.reduced == 1 && x.rank() > 1) {
    if (op == Op::reduce_sum) return combine_rows(Op::segment_sum, x, runs.result);
    if (op == Op::reduce_max && has_rows) return combine_rows(Op::segment_max, x, runs.result);
  }
  const Batching of_rows = runs.reduced.test(0) ? Batching::fixed : Batching::rows;
  return record_runs(op, {x.beside(take(x, runs.layout))}, static_cast<int>(runs.reduced.count()),
                     {runs.result, op == Op::argmax ? DType::int64 : x.dtype()},
                     has_rows ? of_rows : Batching::ragged);
}

Expr normalise(Op op, Expr logits, int dim) {
  const Composite x(logits, info(op).name, std::tie(logits, dim));
  x.require_real();
  const Argument moved = x.beside(transpose(x, dim, -1));
  return transpose(record_runs(op, {moved}, 1, {moved.shape(), x.dtype()}, moved.batching()), dim,
                   -1);
}

/// Reverses the order of values exactly, the least integer included. It is its own inverse.
Expr mirror(Expr x) {
  if (x.dtype() == DType::boolean) return logical_not(x);
  return x.dtype() == DType::int64 ? -1 - x : -x;
}

Expr variance_of_centred(const Argument& x, const IndexList& dims, double correction,
                         bool keepdim) {
  return sum(mul(x, x), dims, keepdim) / std::max(run_length(x, dims) - correction, 0.0);
}

/// The usual layer norm, whose operands are float32 vectors of one type. Its key needs only that.
Expr layer_norm_of_vector(const Argument& x, NodeId weight, NodeId bias, double epsilon) {
  const Interned interned = x.recorder.intern({Op::layer_norm, x.type}, [&] {
    return Signature{
        .op = Op::layer_norm, .type = x.type, .attributes = {.dims = RunDims{1, narrow(x.size())}}};
  });
  return x.recorder.append(interned, std::array{x.node, weight, bias},
                           fill_pattern(epsilon, DType::float32));
}

}  // namespace

Expr sum(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "sum", std::tie(x, dims, keepdim));
  const Expr terms = op.dtype() == DType::boolean ? to(x, DType::int64) : x;
  return reduce(Op::reduce_sum, op.beside(terms), dims, keepdim);
}

Expr mean(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "mean", std::tie(x, dims, keepdim));
  op.require_real();
  return sum(x, dims, keepdim) / run_length(op, dims);
}

Expr var(Expr x, const IndexList& dims, double correction, bool keepdim) {
  const Composite op(x, "var", std::tie(x, dims, correction, keepdim));
  return variance_of_centred(op.beside(x - mean(x, dims, true)), dims, correction, keepdim);
}

Expr norm(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "norm", std::tie(x, dims, keepdim));
  op.require_real();
  const Expr squares = sum(x * x, dims, keepdim);
  const Expr at_origin = eq(squares, 0);
  return where(at_origin, 0, sqrt(where(at_origin, 1, squares)));
}

Expr logsumexp(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "logsumexp", std::tie(x, dims, keepdim));
  if (!is_floating(op.dtype())) return logsumexp(to(x, DType::float32), dims, keepdim);
  const Runs runs(op, dims, keepdim);
  if (runs.length == 0) return log(sum(x, dims, keepdim));
  const Expr top = max(detach(x), dims, true);
  const Expr shift = where(abs(top) < kInfinity, top, 0);
  return reshape(log(sum(exp(x - shift), dims, true)) + shift, runs.result);
}

Expr max(Expr x, const IndexList& dims, bool keepdim) {
  return reduce(Op::reduce_max, Composite(x, "max", std::tie(x, dims, keepdim)), dims, keepdim);
}

Expr min(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "min", std::tie(x, dims, keepdim));
  return mirror(max(mirror(x), dims, keepdim));
}

Expr argmax(Expr x, std::optional<int> dim, bool keepdim) {
  return reduce(Op::argmax, Composite(x, "argmax", std::tie(x, dim, keepdim)),
                dim ? IndexList(*dim) : IndexList(), keepdim);
}

Expr argmin(Expr x, std::optional<int> dim, bool keepdim) {
  const Composite op(x, "argmin", std::tie(x, dim, keepdim));
  return argmax(mirror(x), dim, keepdim);
}

template <class>
TopK topk(Expr x, Index k, int dim) {
  const Composite op(x, "topk", std::tie(x, k, dim));
  op.require_arithmetic(op.dtype());
  const Index extent = op.shape()[op.true_axis(dim)];
  if (k < 0 || k > extent) {
    op.fail("cannot take {} of the {} along dim {} of shape {} in sample {}", k, extent, dim,
            op.shape(), op.sample());
  }
  const Argument moved = op.beside(transpose(x, dim, -1));
  const TensorType result{with_extent(moved.shape(), op.rank() - 1, k), DType::int64};
  const Expr indices =
      transpose(record_runs(Op::topk, {moved}, 1, result, moved.batching(), {}, k), dim, -1);
  return {gather(x, dim, indices), indices};
}
template TopK topk(Expr, Index, int);

Expr row_sum(Expr x) { return sum(Composite(x, "row_sum"), 1, true); }

Expr col_sum(Expr x) { return sum(Composite(x, "col_sum"), 0, true); }

Expr squared_frobenius(Expr x) {
  const Composite op(x, "squared_frobenius", std::tie(x));
  return sum(x * x, {-2, -1});
}

Expr euclidean_distance(Expr x, Expr y, int dim) {
  const Composite op(x, "euclidean_distance", std::tie(x, y, dim));
  return norm(x - y, dim, true);
}

template <class>
Expr cosine_similarity(Expr x, Expr y, int dim, double epsilon) {
  const Composite op(x, "cosine_similarity", std::tie(x, y, dim, epsilon));
  const Shape shape = common_shape(op, op.shape(), y);
  const auto unit = [&](Expr given) {
    const Expr vectors = given.shape() == shape ? given : expand(given, shape);
    return vectors / maximum(norm(vectors, dim, true), epsilon);
  };
  return sum(unit(x) * unit(y), dim);
}
template Expr cosine_similarity(Expr, Expr, int, double);

Expr softmax(Expr x, int dim) { return normalise(Op::softmax, x, dim); }

Expr log_softmax(Expr x, int dim) { return normalise(Op::log_softmax, x, dim); }

Expr standardize(Expr x, const IndexList& dims, double epsilon) {
  const Composite op(x, "standardize", std::tie(x, dims, epsilon));
  op.require_real();
  const Shape shape = op.shape();
  if (const int axes = trailing_axes(op, dims); axes > 0) {
    // It is then a layer norm, but for the correction of the variance.
    const double count = run_length(op, dims);
    const double share = count == 0 ? 1 : (count - 1) / count;
    return record_runs(Op::layer_norm, {op}, axes, {shape, op.dtype()}, op.batching(),
                       fill_pattern(epsilon * share, op.dtype())) *
           std::sqrt(share);
  }
  const Expr centred = x - mean(x, dims, true);
  return centred / sqrt(variance_of_centred(op.beside(centred), dims, 1, true) + epsilon);
}

Expr layer_norm(Expr x, const Shape& normalized, std::optional<Expr> weight,
                std::optional<Expr> bias, double epsilon) {
  const Composite op(x, "layer_norm", std::tie(x, normalized, weight, bias, epsilon));
  if (weight && bias && op.is_plain_vector() && op.tape().types.shape(op.type) == normalized) {
    const Argument scale = op.beside(*weight), shift = op.beside(*bias);
    if (scale.type == op.type && shift.type == op.type) {
      return layer_norm_of_vector(op, scale.node, shift.node, epsilon);
    }
  }
  const Shape shape = op.shape();
  if (normalized.rank() == 0 || normalized.rank() > shape.rank() ||
      Shape(shape.extents().last(normalized.extents().size())) != normalized) {
    op.fail("shape {} does not end in the normalized axes {} in sample {}", shape, normalized,
            op.sample());
  }
  op.require_real();
  const auto fits = [&](std::optional<Expr> term, const char* role) {
    if (term && op.beside(*term).shape() != normalized) {
      op.fail("the {} has shape {}, not {}", role, term->shape(), normalized);
    }
    return term && term->dtype() == op.dtype();
  };
  const bool has_weight = fits(weight, "weight"), has_bias = fits(bias, "bias");
  const int leading = shape.rank() - normalized.rank();
  const bool by_rows = leading > 0 && !is_fixed(op.type);
  const Argument input = by_rows ? as_rows(op) : op.beside(x);
  const auto record_with = [&](Operands operands) {
    return record_runs(Op::layer_norm, operands, normalized.rank(), {shape, op.dtype()},
                       input.batching(), fill_pattern(epsilon, op.dtype()));
  };
  if (has_weight && has_bias && size_of_axes(shape, by_rows ? 1 : 0, leading) == 1) {
    return record_with({input, as_fixed(op.beside(*weight)), as_fixed(op.beside(*bias))});
  }
  Expr y = record_with({input});
  if (weight) y *= *weight;
  if (bias) y += *bias;
  return y;
}

Expr sum(std::span<const Expr> terms) { return record_list(Op::sum, terms, "sum"); }

Expr mean(std::span<const Expr> terms) {
  if (terms.empty()) return record_list(Op::sum, terms, "mean");  // Which throws.
  const Composite op(terms.front(), "mean", std::tie(terms));
  return sum(terms) / terms.size();
}

Expr sum(Graph& graph, std::span<const Expr> terms, const Shape& shape) {
  if (terms.empty()) return graph.zeros(shape);
  const Argument total(Recorder::of(graph), sum(terms), "sum");
  if (total.shape() != shape) total.fail("the terms have shape {}, not {}", total.shape(), shape);
  return total;
}

template <class>
Expr max(std::span<const Expr> terms) {
  return record_list(Op::largest, terms, "max");
}
template Expr max(std::span<const Expr>);

template <class>
std::vector<Expr> softmax(std::span<const Expr> terms) {
  if (terms.empty()) return {};
  const Composite op(terms.front(), "softmax", std::tie(terms));
  const Argument stacked = op.beside(softmax(stack(terms), 0));
  std::vector<Expr> weights(terms.size());
  for (Index i = 0; i < std::ssize(terms); ++i) {
    weights[i] = take_rows(stacked, i, 1, op.shape(),
                           is_fixed(op.type) ? Batching::fixed : Batching::ragged);
  }
  return weights;
}
template std::vector<Expr> softmax(std::span<const Expr>);

}  // namespace copse
