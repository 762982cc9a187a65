#include <cmath>

#include "python/bindings/op.h"

namespace copse::python {
namespace {

using E = Expr;
using Either = ExprOrScalar;
using Maybe = std::optional<Expr>;
using List = std::span<const Expr>;
using Dims = const IndexList&;

constexpr char kTopK[] = "TopK";

Expr apply(const char* op, const Either& x, const Either& y, const auto& function) {
  return std::visit(
      [&]<class X, class Y>(const X& a, const Y& b) -> Expr {
        if constexpr (std::same_as<X, Scalar> && std::same_as<Y, Scalar>) {
          throw Error(std::string(op) + ": needs at least one Expr, but got two numbers");
        } else {
          return function(a, b);
        }
      },
      x, y);
}

std::vector<Expr> split_into(Expr x, Index count, int dim) {
  constexpr Index kMostParts = 1U << 24U;
  if (count < 1 || count > kMostParts) {
    throw Error("split: cannot make " + std::to_string(count) + " parts");
  }
  std::vector<Expr> parts(count);
  split(x, parts, dim);
  return parts;
}

Expr densify(Expr indices, Expr values, const Shape& shape) {
  return to_dense(sparse_coo(indices, values, shape));
}

Expr affine(Expr x, const Parameter& weight, const std::optional<Parameter>& bias) {
  return bias ? linear(x, weight, *bias) : linear(x, weight);
}

Expr attend(Expr queries, Expr keys, Expr values, Index heads, Maybe mask, bool causal,
            std::optional<double> scale, double rate) {
  return scaled_dot_product_attention(queries, keys, values, {heads, mask, causal, scale, rate});
}

void bind_elementwise(nb::module_& m) {
  m.def("neg", Takes<E>::op(neg), "x"_a, "`-x`.");
  m.def("abs", Takes<E>::op(abs), "x"_a, "The absolute value.");
  m.def("sqrt", Takes<E>::op(sqrt), "x"_a, "The square root.");
  m.def("rsqrt", Takes<E>::op(rsqrt), "x"_a, "`1 / sqrt(x)`.");
  m.def("exp", Takes<E>::op(exp), "x"_a, "The exponential.");
  m.def("log", Takes<E>::op(log), "x"_a, "The natural logarithm.");
  m.def("log1p", Takes<E>::op(log1p), "x"_a, "`log(1 + x)`, accurate near 0.");
  m.def("sin", Takes<E>::op(sin), "x"_a, "The sine.");
  m.def("cos", Takes<E>::op(cos), "x"_a, "The cosine.");
  m.def("tan", Takes<E>::op(tan), "x"_a, "The tangent.");
  m.def("atan", Takes<E>::op(atan), "x"_a, "The inverse tangent.");
  m.def("tanh", Takes<E>::op(tanh), "x"_a, "The hyperbolic tangent.");
  m.def("sigmoid", Takes<E>::op(sigmoid), "x"_a, "`1 / (1 + exp(-x))`.");
  m.def("relu", Takes<E>::op(relu), "x"_a, "`maximum(x, 0)`.");
  m.def("gelu", Takes<E>::op(gelu), "x"_a, "`x` times the normal distribution function.");
  m.def("silu", Takes<E>::op(silu), "x"_a, "`x * sigmoid(x)`.");
  m.def("hardswish", Takes<E>::op(hardswish), "x"_a, "`x * clamp(x + 3, 0, 6) / 6`.");
  m.def("leaky_relu", Takes<E, double>::op(leaky_relu), "x"_a, "slope"_a = 0.01,
        "`x` above 0, and `slope * x` elsewhere.");
  m.def("elu", Takes<E, double>::op(elu), "x"_a, "alpha"_a = 1.0,
        "`x` above 0, and `alpha * (exp(x) - 1)` elsewhere.");
  m.def("softplus", Takes<E, double, double>::op(softplus), "x"_a, "beta"_a = 1.0,
        "threshold"_a = 20.0, "`log(1 + exp(beta * x)) / beta`, or `x` beyond the threshold.");
  m.def("add", Takes<E, Either>::op(plus), "x"_a, "y"_a,
        "`x + y`. Operands broadcast, and are promoted to one dtype.");
  m.def("sub", Takes<Either, Either>::op(minus), "x"_a, "y"_a, "`x - y`.");
  m.def("mul", Takes<E, Either>::op(times), "x"_a, "y"_a, "`x * y`.");
  m.def("div", Takes<Either, Either>::op(over), "x"_a, "y"_a,
        "`x / y`, which is true division for integers too.");
  m.def("pow", Takes<E, Either>::op(pow), "x"_a, "y"_a, "`x ** y`.");
  m.def("minimum", Takes<E, Either>::op(minimum), "x"_a, "y"_a,
        "The lesser of each pair. NaN wins.");
  m.def("maximum", Takes<E, Either>::op(maximum), "x"_a, "y"_a,
        "The greater of each pair. NaN wins.");
  m.def("clamp", Takes<E, Either, Either>::op(clamp), "x"_a, "low"_a, "high"_a,
        "`minimum(maximum(x, low), high)`.");
  m.def("eq", Takes<E, Either>::op(eq), "x"_a, "y"_a, "`x == y`, as booleans.");
  m.def("ne", Takes<E, Either>::op(ne), "x"_a, "y"_a, "`x != y`, as booleans.");
  m.def("lt", Takes<E, Either>::op(lt), "x"_a, "y"_a, "`x < y`, as booleans.");
  m.def("le", Takes<E, Either>::op(le), "x"_a, "y"_a, "`x <= y`, as booleans.");
  m.def("gt", Takes<E, Either>::op(gt), "x"_a, "y"_a, "`x > y`, as booleans.");
  m.def("ge", Takes<E, Either>::op(ge), "x"_a, "y"_a, "`x >= y`, as booleans.");
  m.def("logical_and", Takes<E, E>::op(logical_and), "x"_a, "y"_a, "True where neither is zero.");
  m.def("logical_or", Takes<E, E>::op(logical_or), "x"_a, "y"_a, "True where either is not zero.");
  m.def("logical_not", Takes<E>::op(logical_not), "x"_a, "True where `x` is zero.");
  m.def("where", Takes<E, Either, Either>::op(where), "condition"_a, "x"_a, "y"_a,
        "`x` where the boolean condition holds, and `y` elsewhere. Both are computed.");
  m.def("to", Takes<E, DType>::op(to), "x"_a, "dtype"_a, "`x` in another dtype.");
  m.def("dropout", Takes<E, double, bool>::op(dropout), "x"_a, "rate"_a, "training"_a = true,
        "Zeroes each element with probability `rate`, and scales up the others.");
}

void bind_reductions(nb::module_& m) {
  m.def("sum", Takes<E, Dims, bool>::op(sum), "x"_a, "dims"_a = nb::none(), "keepdim"_a = false,
        "The sum over some axes, or over all.");
  m.def("sum", Takes<List>::op(sum), "terms"_a,
        "The elementwise sum of a list. All lengths batch together.");
  m.def("mean", Takes<E, Dims, bool>::op(mean), "x"_a, "dims"_a = nb::none(), "keepdim"_a = false,
        "The mean over some axes, or over all.");
  m.def("mean", Takes<List>::op(mean), "terms"_a, "The elementwise mean of a list.");
  m.def("max", Takes<E, Dims, bool>::op(max), "x"_a, "dims"_a = nb::none(), "keepdim"_a = false,
        "The largest over some axes, or over all, like PyTorch's `amax`.");
  m.def("max", Takes<List>::op(max), "terms"_a, "The elementwise maximum of a list.");
  m.def("min", Takes<E, Dims, bool>::op(min), "x"_a, "dims"_a = nb::none(), "keepdim"_a = false,
        "The least over some axes, or over all.");
  m.def("var", Takes<E, Dims, double, bool>::op(var), "x"_a, "dims"_a = nb::none(),
        "correction"_a = 1.0, "keepdim"_a = false,
        "The variance, divided by the count less `correction`.");
  m.def("norm", Takes<E, Dims, bool>::op(norm), "x"_a, "dims"_a = nb::none(), "keepdim"_a = false,
        "The Euclidean norm.");
  m.def("logsumexp", Takes<E, Dims, bool>::op(logsumexp), "x"_a, "dims"_a = nb::none(),
        "keepdim"_a = false, "`log(sum(exp(x)))`, computed stably.");
  m.def("argmax", Takes<E, std::optional<int>, bool>::op(argmax), "x"_a, "dim"_a = nb::none(),
        "keepdim"_a = false, "The position of the first largest element.");
  m.def("argmin", Takes<E, std::optional<int>, bool>::op(argmin), "x"_a, "dim"_a = nb::none(),
        "keepdim"_a = false, "The position of the first least element.");
  m.def("row_sum", Takes<E>::op(row_sum), "x"_a, "The sum over axis 1, which is kept.");
  m.def("col_sum", Takes<E>::op(col_sum), "x"_a, "The sum over axis 0, which is kept.");
  m.def("squared_frobenius", Takes<E>::op(squared_frobenius), "x"_a,
        "The sum of squares over the last two axes.");
  m.def("euclidean_distance", Takes<E, E, int>::op(euclidean_distance), "x"_a, "y"_a, "dim"_a,
        "The norm of `x - y` along an axis, which is kept.");
  m.def("cosine_similarity", Takes<E, E, int, double>::op(cosine_similarity), "x"_a, "y"_a,
        "dim"_a = -1, "epsilon"_a = 1e-8, "The cosine of the angle between vectors along an axis.");
  m.def("softmax", Takes<E, int>::op(softmax), "x"_a, "dim"_a = -1, "The softmax along an axis.");
  m.def("softmax", Takes<List>::op<std::vector<Expr>>(softmax), "terms"_a,
        "The softmax across a list, element by element.");
  m.def("log_softmax", Takes<E, int>::op(log_softmax), "x"_a, "dim"_a = -1,
        "The logarithm of the softmax, computed stably.");
  m.def("standardize", Takes<E, Dims, double>::op(standardize), "x"_a, "dims"_a, "epsilon"_a,
        "`(x - mean) / sqrt(var + epsilon)`, with the unbiased variance.");
  m.def("layer_norm", Takes<E, const Shape&, Maybe, Maybe, double>::op(layer_norm), "x"_a,
        "normalized"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "epsilon"_a = 1e-5,
        "Normalises over the last axes, which have the shape `normalized`.");
}

void bind_shapes(nb::module_& m) {
  m.def("reshape", Takes<E, Dims>::op(reshape), "x"_a, "shape"_a,
        "The same elements in another shape. One extent may be -1.");
  m.def("view", Takes<E, Dims>::op(view), "x"_a, "shape"_a, "The same as `reshape`.");
  m.def("flatten", Takes<E, int, int>::op(flatten), "x"_a, "start"_a = 0, "end"_a = -1,
        "Merges the axes from `start` to `end`, both included.");
  m.def("flatten_last", Takes<E, int>::op(flatten_last), "x"_a, "count"_a, "Merges the last axes.");
  m.def("squeeze", Takes<E, int>::op(squeeze), "x"_a, "dim"_a,
        "Removes an axis if its extent is 1.");
  m.def("unsqueeze", Takes<E, int>::op(unsqueeze), "x"_a, "dim"_a, "Adds an axis of extent 1.");
  m.def("transpose", Takes<E, int, int>::op(transpose), "x"_a, "dim0"_a, "dim1"_a,
        "Swaps two axes.");
  m.def("t", Takes<E>::op(t), "x"_a, "Swaps the first two axes.");
  m.def("permute", Takes<E, Dims>::op(permute), "x"_a, "dims"_a, "Puts the axes in another order.");
  m.def("expand", Takes<E, Dims>::op(expand), "x"_a, "shape"_a,
        "Broadcasts. An extent of -1 keeps that of `x`.");
  m.def("expand_as", Takes<E, E>::op(expand_as), "x"_a, "other"_a,
        "Broadcasts to the shape of `other`.");
  m.def("select", Takes<E, int, Index>::op(select), "x"_a, "dim"_a, "index"_a,
        "One position of an axis, which is removed.");
  m.def("slice", Takes<E, int, Index, Index, Index>::op(slice), "x"_a, "dim"_a, "start"_a, "end"_a,
        "step"_a = 1, "Every `step`th position of an axis, from `start` up to `end`.");
  m.def("split", Takes<E, Index, int>::op<std::vector<Expr>>(split_into), "x"_a, "count"_a,
        "dim"_a = 0,
        "Cuts an axis into `count` equal parts. Unlike PyTorch's, it takes their number.");
  m.def("cat", Takes<List, int>::op(cat), "parts"_a, "dim"_a = 0, "Joins values along an axis.");
  m.def("stack", Takes<List, int>::op(stack), "parts"_a, "dim"_a = 0,
        "Joins values of one shape along a new axis.");
}

void bind_indexing(nb::module_& m) {
  m.def("index_select", Takes<E, int, E>::op(index_select), "x"_a, "dim"_a, "index"_a,
        "The positions of an axis that a vector of indices lists.");
  m.def("gather", Takes<E, int, E>::op(gather), "x"_a, "dim"_a, "index"_a,
        "`out[k, j] = x[index[k, j], j]`, for `dim` 0.");
  m.def("segment_sum", Takes<E, int, E, Index>::op(segment_sum), "x"_a, "dim"_a, "index"_a,
        "size"_a, "Zeros with `size` positions, and then `out[index[k]] += x[k]`.");
  m.def("segment_mean", Takes<E, int, E, Index>::op(segment_mean), "x"_a, "dim"_a, "index"_a,
        "size"_a, "The mean of each segment. An empty one gives zeros.");
  m.def("scatter_sum", Takes<E, int, E, Index>::op(scatter_sum), "x"_a, "dim"_a, "index"_a,
        "size"_a, "`segment_sum` with an index for each element.");
  m.def("index_add", Takes<E, int, E, E>::op(index_add), "x"_a, "dim"_a, "index"_a, "source"_a,
        "`x`, and then `out[index[k]] += source[k]`.");
  m.def("index_fill", Takes<E, int, E, Scalar>::op(index_fill), "x"_a, "dim"_a, "index"_a,
        "value"_a, "`x`, and then `out[index[k]] = value`.");
  m.def("masked_fill", Takes<E, E, Scalar>::op(masked_fill), "x"_a, "mask"_a, "value"_a,
        "`value` where the mask is true, and `x` elsewhere.");
  m.def("segment_max", Takes<E, int, E, Index>::reading_op([](E x, int dim, E index, Index size) {
          return segment_max(x, dim, index, size);
        }),
        "x"_a, "dim"_a, "index"_a, "size"_a,
        "The maximum of each segment. An empty one gives zeros.");
  m.def("segment_softmax",
        Takes<E, int, E, Index>::reading_op(
            [](E x, int dim, E index, Index size) { return segment_softmax(x, dim, index, size); }),
        "x"_a, "dim"_a, "index"_a, "size"_a, "The softmax among the positions of each segment.");
  m.def("masked_select",
        Takes<E, E>::reading_op([](E x, E mask) { return masked_select(x, mask); }), "x"_a,
        "mask"_a, "The elements under true entries. It evaluates the mask at once.");
  m.def("repeat_interleave", Takes<E, E, int>::reading_op([](E x, E repeats, int dim) {
          return repeat_interleave(x, repeats, dim);
        }),
        "x"_a, "repeats"_a, "dim"_a,
        "Repeats each position of an axis. It evaluates `repeats` at once.");
  m.def("one_hot",
        Takes<E, Index>::reading_op([](E x, Index classes) { return one_hot(x, classes); }), "x"_a,
        "classes"_a = -1,
        "Appends an axis that is 1 at each index. Without `classes`, it evaluates `x` at once.");
  m.def("to_dense", Takes<E, E, const Shape&>::op(densify), "indices"_a, "values"_a, "shape"_a,
        "A sparse tensor, with indices `[rank, entries]`, as a dense one.");
}

void bind_linear_algebra(nb::module_& m) {
  m.def("linear", Takes<E, const Parameter&, const std::optional<Parameter>&>::op(affine), "x"_a,
        "weight"_a, "bias"_a = nb::none(),
        "`weight @ x + bias` along the last axis, for a weight `[outputs, inputs]`.");
  m.def("matmul", Takes<E, E>::op(matmul), "x"_a, "y"_a,
        "`x @ y`, for vectors, matrices, or matrices along leading axes.");
  m.def("mm", Takes<E, E>::op(mm), "x"_a, "y"_a, "`[n, k]` times `[k, m]`.");
  m.def("bmm", Takes<E, E>::op(bmm), "x"_a, "y"_a, "`[b, n, k]` times `[b, k, m]`.");
  m.def("dot", Takes<E, E>::op(dot), "x"_a, "y"_a, "The inner product of two vectors.");
  m.def("outer", Takes<E, E>::op(outer), "x"_a, "y"_a, "The outer product of two vectors.");
  m.def("cross", Takes<E, E, int>::op(cross), "x"_a, "y"_a, "dim"_a = -1,
        "The vector product along an axis of extent 3.");
  m.def("diag", Takes<E, Index>::op(diag), "x"_a, "offset"_a = 0,
        "A vector as a diagonal matrix, or a matrix's diagonal as a vector.");
  m.def("inv", Takes<E>::op(inv), "x"_a, "The inverse of a matrix.");
  m.def("pinv", Takes<E, double>::op(pinv), "x"_a, "rcond"_a = 1e-5, "The Moore-Penrose inverse.");
  m.def("logdet", Takes<E>::op(logdet), "x"_a, "The logarithm of the determinant.");
  m.def("cholesky", Takes<E>::op(cholesky), "x"_a, "The lower-triangular `L` with `x = L @ t(L)`.");
  m.def("cholesky_solve", Takes<E, E, bool>::op(cholesky_solve), "x"_a, "factor"_a,
        "upper"_a = false, "Solves `factor @ t(factor) @ y = x` for `y`.");
  m.def("attention", Takes<E, List, List, std::optional<double>>::op(attention), "query"_a,
        "keys"_a, "values"_a, "scale"_a = nb::none(),
        "Attention of one query over lists of keys and values.");
  m.def("scaled_dot_product_attention",
        Takes<E, E, E, Index, Maybe, bool, std::optional<double>, double>::op(attend), "queries"_a,
        "keys"_a, "values"_a, nb::kw_only(), "heads"_a = 1, "mask"_a = nb::none(),
        "causal"_a = false, "scale"_a = nb::none(), "dropout"_a = 0.0,
        "Attention over `[n, heads * d]`. A boolean mask is true where a query may attend.");
}

void bind_losses(nb::module_& m) {
  m.def("cross_entropy", Takes<E, Index>::op(cross_entropy), "logits"_a, "label"_a,
        "`-log(softmax(logits)[label])` of a vector.");
  m.def("cross_entropy", Takes<E, E, Maybe, Reduction, Index>::op(cross_entropy), "logits"_a,
        "target"_a, "weight"_a = nb::none(), "reduction"_a = Reduction::mean,
        "ignore_index"_a = -100,
        "For logits `[N, C]` or `[C]`, and classes or their probabilities.");
  m.def("nll_loss", Takes<E, Index>::op(nll_loss), "x"_a, "label"_a,
        "`-x[label]`, for a vector of log-probabilities.");
  m.def("nll_loss", Takes<E, E, Maybe, Reduction, Index>::op(nll_loss), "x"_a, "target"_a,
        "weight"_a = nb::none(), "reduction"_a = Reduction::mean, "ignore_index"_a = -100,
        "For log-probabilities `[N, C]` and classes `[N]`.");
  m.def("soft_nll_loss", Takes<E, E>::op(soft_nll_loss), "x"_a, "y"_a,
        "`-sum(x * y)` over axis 1, which is kept.");
  m.def("kl_div", Takes<E, E, Reduction, bool>::op(kl_div), "x"_a, "target"_a,
        "reduction"_a = Reduction::mean, "log_target"_a = false,
        "`target * (log(target) - x)`, for log-probabilities `x`.");
  m.def("mse_loss", Takes<E, E, Reduction>::op(mse_loss), "x"_a, "target"_a,
        "reduction"_a = Reduction::mean, "The squared error.");
  m.def("l1_loss", Takes<E, E, Reduction>::op(l1_loss), "x"_a, "target"_a,
        "reduction"_a = Reduction::mean, "The absolute error.");
  m.def("smooth_l1_loss", Takes<E, E, Reduction, double>::op(smooth_l1_loss), "x"_a, "target"_a,
        "reduction"_a = Reduction::mean, "beta"_a = 1.0,
        "Quadratic within `beta` of the target, and linear beyond.");
  m.def("binary_cross_entropy_with_logits",
        Takes<E, E, Maybe, Reduction>::op(binary_cross_entropy_with_logits), "x"_a, "target"_a,
        "pos_weight"_a = nb::none(), "reduction"_a = Reduction::mean,
        "The cross-entropy of `sigmoid(x)`, computed stably.");
}

void bind_autograd(nb::module_& m) {
  m.def("detach", Takes<E>::op(detach), "x"_a, "A leaf through which no gradient passes.");
  m.def("with_grad", Takes<E>::op(with_grad), "x"_a,
        "A leaf with a gradient of its own, for `Expr.grad`.");
  m.def("retain_grad", Takes<E>::op(retain_grad), "x"_a,
        "Passes its gradient on, and keeps it for `Expr.grad`.");
  m.def("assign", Takes<E, E>::op(assign), "x"_a, "y"_a,
        "The value and the gradient of `y`, with `x` on its tape.");
}

void bind_others(nb::module_& m) {
  m.def(
      "topk",
      [](const Handle& x, Index k, int dim) {
        const auto [values, indices] = topk(x.get(), k, dim);
        return NamedTuple<kTopK>::of(Handle{x.state, values}, Handle{x.state, indices});
      },
      "x"_a, "k"_a, "dim"_a = -1,
      "The `k` largest elements along an axis and their positions, the largest first.");
  m.def(
      "on_grad",
      [](const Handle& x, nb::typed<nb::callable, nb::object(Array)> hook) {
        const Expr value = x.get();
        return Handle{x.state, on_grad(value, x.state->defer(std::move(hook)))};
      },
      "x"_a, "hook"_a, "Shows `hook` the gradient of each backward pass that reaches the result.");
  m.def(
      "annotate", [](const Handle& x, std::string_view text) { annotate(x.get(), text); }, "x"_a,
      "text"_a, "Gives a value a text, such as a word, for the pictures of a traced profile.");
}

}  // namespace

Expr plus(Expr x, Either y) { return apply("add", x, y, std::plus()); }
Expr minus(Either x, Either y) { return apply("sub", x, y, std::minus()); }
Expr times(Expr x, Either y) { return apply("mul", x, y, std::multiplies()); }
Expr over(Either x, Either y) { return apply("div", x, y, std::divides()); }

void bind_ops(nb::module_& module) {
  nb::enum_<Reduction>(module, "Reduction", "What a loss does with its terms.")
      .value("none", Reduction::none)
      .value("mean", Reduction::mean)
      .value("sum", Reduction::sum);
  for (const auto bind : {bind_elementwise, bind_reductions, bind_shapes, bind_indexing,
                          bind_linear_algebra, bind_losses, bind_autograd, bind_others}) {
    bind(module);
  }
}

}  // namespace copse::python
