#include <bitset>
#include <cmath>
#include <limits>

#include <copse/ops.h>

#include "ops/recording/layout.h"

namespace copse {

using namespace detail;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A tensor seen as runs of the elements that a reduction combines.
struct Runs {
  Runs(const Argument& x, const IndexList& dims, bool keepdim) : layout(Shape{}) {
    std::bitset<Shape::kMaxRank> reduced;
    for (const Index dim : dims.values()) {
      if (reduced.test(x.axis(dim))) x.fail("dims {} name an axis twice", dims);
      reduced.set(x.axis(dim));
    }
    if (reduced.none()) reduced.set();

    const Layout from(x.shape());
    Extents extents;
    for (const bool last : {false, true}) {
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (reduced.test(axis) != last) continue;
        layout.extents.push_back(from.extents[axis]);
        layout.steps.push_back(from.steps[axis]);
        (last ? length : count) *= narrow(from.extents[axis]);
      }
    }
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!reduced.test(axis) || keepdim) {
        extents.push_back(reduced.test(axis) ? 1 : from.extents[axis]);
      }
    }
    result = shape_from(extents);
  }

  Layout layout;  ///< With the reduced axes last.
  std::uint32_t count = 1, length = 1;
  Shape result;
};

Expr reduce(Op op, const Argument& x, const IndexList& dims, bool keepdim) {
  x.require_arithmetic(x.dtype());
  const Runs runs(x, dims, keepdim);
  if (op != Op::reduce_sum && runs.length == 0) {
    x.fail("there are no elements to choose from in shape {}", x.shape());
  }
  return record(op, {x.beside(take(x, runs.layout))},
                {runs.result, op == Op::argmax ? DType::int64 : x.dtype()},
                RunDims{runs.count, runs.length});
}

Expr normalise(Op op, Expr logits, int dim) {
  const Composite x(logits, info(op).name);
  x.require_real();
  const Argument moved = x.beside(transpose(x, dim, -1));
  const int last = std::max(x.rank() - 1, 0);
  const RunDims runs{size_of_axes(moved.shape(), 0, last),
                     size_of_axes(moved.shape(), last, x.rank())};
  return transpose(record(op, {moved}, {moved.shape(), x.dtype()}, runs), dim, -1);
}

/// Reverses the order of values exactly, the least integer included. It is its own inverse.
Expr mirror(Expr x) {
  if (x.dtype() == DType::boolean) return logical_not(x);
  return x.dtype() == DType::int64 ? -1 - x : -x;
}

Expr variance_of_centred(const Argument& x, const IndexList& dims, double correction,
                         bool keepdim) {
  return sum(mul(x, x), dims, keepdim) / std::max(Runs(x, dims, keepdim).length - correction, 0.0);
}

Expr standardized(const Argument& x, const IndexList& dims, double correction, double epsilon) {
  const Expr centred = sub(x, mean(x, dims, true));
  return centred / sqrt(variance_of_centred(x.beside(centred), dims, correction, true) + epsilon);
}

}  // namespace

Expr sum(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "sum");
  const Expr terms = op.dtype() == DType::boolean ? to(x, DType::int64) : x;
  return reduce(Op::reduce_sum, op.beside(terms), dims, keepdim);
}

Expr mean(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "mean");
  op.require_real();
  return sum(x, dims, keepdim) / Runs(op, dims, keepdim).length;
}

Expr var(Expr x, const IndexList& dims, double correction, bool keepdim) {
  const Composite op(x, "var");
  return variance_of_centred(op.beside(x - mean(x, dims, true)), dims, correction, keepdim);
}

Expr norm(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "norm");
  op.require_real();
  const Expr squares = sum(x * x, dims, keepdim);
  const Expr at_origin = eq(squares, 0);
  return where(at_origin, 0, sqrt(where(at_origin, 1, squares)));
}

Expr logsumexp(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "logsumexp");
  if (!is_floating(op.dtype())) return logsumexp(to(x, DType::float32), dims, keepdim);
  const Runs runs(op, dims, keepdim);
  if (runs.length == 0) return log(sum(x, dims, keepdim));
  const Expr top = max(detach(x), dims, true);
  const Expr shift = where(abs(top) < kInfinity, top, 0);
  return reshape(log(sum(exp(x - shift), dims, true)) + shift, runs.result);
}

Expr max(Expr x, const IndexList& dims, bool keepdim) {
  return reduce(Op::reduce_max, Composite(x, "max"), dims, keepdim);
}

Expr min(Expr x, const IndexList& dims, bool keepdim) {
  const Composite op(x, "min");
  return mirror(max(mirror(x), dims, keepdim));
}

Expr argmax(Expr x, std::optional<int> dim, bool keepdim) {
  return reduce(Op::argmax, Composite(x, "argmax"), dim ? IndexList(*dim) : IndexList(), keepdim);
}

Expr argmin(Expr x, std::optional<int> dim, bool keepdim) {
  const Composite op(x, "argmin");
  return argmax(mirror(x), dim, keepdim);
}

Expr row_sum(Expr x) { return sum(Composite(x, "row_sum"), 1, true); }

Expr col_sum(Expr x) { return sum(Composite(x, "col_sum"), 0, true); }

Expr squared_frobenius(Expr x) {
  const Composite op(x, "squared_frobenius");
  return sum(x * x, {-2, -1});
}

Expr euclidean_distance(Expr x, Expr y, int dim) {
  const Composite op(x, "euclidean_distance");
  return norm(x - y, dim, true);
}

Expr softmax(Expr x, int dim) { return normalise(Op::softmax, x, dim); }

Expr log_softmax(Expr x, int dim) { return normalise(Op::log_softmax, x, dim); }

Expr standardize(Expr x, const IndexList& dims, double epsilon) {
  return standardized(Composite(x, "standardize"), dims, 1, epsilon);
}

Expr layer_norm(Expr x, const Shape& normalized, std::optional<Expr> weight,
                std::optional<Expr> bias, double epsilon) {
  const Composite op(x, "layer_norm");
  const Shape shape = op.shape();
  if (normalized.rank() == 0 || normalized.rank() > shape.rank() ||
      Shape(shape.extents().last(normalized.extents().size())) != normalized) {
    op.fail("shape {} does not end in the normalized axes {}", shape, normalized);
  }
  const auto checked = [&](Expr term, const char* role) {
    if (op.beside(term).shape() != normalized) {
      op.fail("the {} has shape {}, not {}", role, term.shape(), normalized);
    }
    return term;
  };
  Expr y =
      reshape(standardized(op.beside(flatten_last(x, normalized.rank())), -1, 0, epsilon), shape);
  if (weight) y *= checked(*weight, "weight");
  if (bias) y += checked(*bias, "bias");
  return y;
}

Expr sum(std::span<const Expr> terms) { return record_list(Op::sum, terms, "sum"); }

Expr mean(std::span<const Expr> terms) {
  return record_list(Op::sum, terms, "mean") / terms.size();
}

// The lists are never stacked into matrices: their length would then be part of a shape, and
// samples of different lengths would not merge.
Expr attention(Expr query, std::span<const Expr> keys, std::span<const Expr> values,
               std::optional<double> scale) {
  const Composite op(query, "attention");
  if (keys.empty() || keys.size() != values.size()) {
    op.fail("needs one or more keys and as many values, but got {} and {}", keys.size(),
            values.size());
  }
  const Expr scaled = query * scale.value_or(1 / std::sqrt(static_cast<double>(op.shape().size())));
  std::vector<Expr> terms(keys.begin(), keys.end());
  for (Expr& term : terms) term = dot(scaled, term);
  // If every score is minus infinity, the two floors make the result zero. They change no other:
  // the top score's term is then 1.
  const double lowest = terms[0].dtype() == DType::float64 ? std::numeric_limits<double>::lowest()
                                                           : std::numeric_limits<float>::lowest();
  const Expr top = detach(maximum(record_list(Op::largest, terms, op.op), lowest));
  for (Expr& term : terms) term = exp(term - top);
  const Expr total = maximum(sum(terms), 0.5);
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] *= values[i];
  return sum(terms) / total;
}

}  // namespace copse
