// Written against release 1.0. It must compile and pass as it is.

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

static_assert(COPSE_VERSION >= 10000 && COPSE_VERSION_MAJOR >= 1);
static_assert(COPSE_VERSION % 10000 == COPSE_VERSION_MINOR * 100 + COPSE_VERSION_PATCH);

namespace {

using copse::DType;
using copse::Expr;
using copse::Index;
using copse::Reduction;
using copse::Shape;
using copse::Tensor;

static_assert(copse::Element<double> && copse::LoopState<std::vector<Expr>>);
static_assert(std::is_convertible_v<copse::Scalar, copse::ExprOrScalar>);
static_assert(std::is_base_of_v<copse::OpBatch, copse::ForwardBatch>);
static_assert(std::is_constructible_v<copse::CustomOp, copse::CustomOp::Definition>);
static_assert(std::is_same_v<decltype(copse::MemoryReport::constants), copse::MemoryReport::Total>);
static_assert(std::is_same_v<decltype(copse::Profile::seconds), copse::Profile::Seconds>);

bool holds(Expr x, const std::vector<double>& expected) {
  const std::vector<double> found = x.to_vector<double>();
  return std::ranges::equal(found, expected,
                            [](double a, double b) { return std::abs(a - b) < 1e-4; });
}

struct Values {
  copse::Executor executor;
  copse::Graph graph{executor};
  Expr v = graph.input({3, 4});
  Expr m = graph.input(std::vector<float>{1, 2, 3, 4}, {2, 2});
  Expr zero = graph.zeros({1}), one = graph.full({1}, 1);
  Expr swap = graph.indices({1, 0});
};

TEST_CASE("1.0: shapes, dtypes and tensors") {
  const Shape shape{2, 3};
  CHECK((shape.rank() == 2 && shape.size() == 6 && shape[-1] == 3 && shape.extents()[0] == 2));
  CHECK((Shape::kMaxRank >= 6 && Shape::kMaxSize >= INT32_MAX));
  CHECK(copse::IndexList{1, -1}.values()[1] == -1);
  CHECK((copse::is_floating(DType::float16) && copse::kDTypeOf<Index> == DType::int64));
  CHECK((copse::Scalar(true).dtype() == DType::boolean && copse::Scalar(2).integer() == 2));
  CHECK(copse::Scalar(0.5).real() == 0.5);
  CHECK(to_string(shape) + to_string(DType::float64) == "[2, 3]float64");

  Tensor tensor(shape, {1, 2, 9, 4, 5, 6});
  tensor.values()[0] = 7;
  CHECK((tensor[0] == 7 && tensor.argmax() == 2 && tensor.size() == 6 && tensor.shape() == shape));
  CHECK(tensor.bytes().size() == 24);
  CHECK(tensor.type() == copse::TensorType{.shape = shape, .dtype = DType::float32});
  CHECK(tensor.to(DType::int64).values<Index>()[1] == 2);
  CHECK(Tensor::zeros({{1}, DType::boolean}).to_vector<bool>() == std::vector{false});
  CHECK(Tensor({}, std::vector{0.25}).item<double>() == 0.25);
  CHECK_THROWS_AS(tensor.item(), copse::Error);
}

TEST_CASE_FIXTURE(Values, "1.0: elementwise ops") {
  CHECK(holds(add(sub(mul(v, v), div(v, v)), neg(v)), {5, 11}));
  CHECK(holds(1 + 2 * v - 12 / v + -v * 0.5 / one, {1.5, 4}));
  Expr x = v;
  (((x += 1) -= one) *= v) /= 2;
  CHECK(holds(x, {4.5, 8}));
  CHECK(holds(sqrt(pow(abs(-v), 2)) + log(exp(v)) + log1p(zero), {6, 8}));
  CHECK(holds(sin(zero) + cos(zero) + tan(atan(v)), {4, 5}));
  CHECK(holds(copse::cat({tanh(zero), sigmoid(zero), relu(-one), leaky_relu(-one, 0.25)}),
              {0, 0.5, 0, -0.25}));
  CHECK(holds(copse::cat({gelu(one), silu(one), hardswish(one), softplus(zero, 1, 20)}),
              {0.84134, 0.73106, 0.66667, 0.69315}));
  CHECK(holds(minimum(v, 3.5) + maximum(v, one) + clamp(v, 0, 1), {7, 8.5}));
  CHECK(holds(copse::cat({eq(v, 3), ne(v, 3), lt(v, 4), le(v, 4), gt(v, 3), ge(v, 3)}),
              {1, 0, 0, 1, 1, 0, 1, 1, 0, 1, 1, 1}));
  CHECK(holds(logical_or(logical_and(v < 4, v <= 3), logical_not(v >= 0)), {1, 0}));
  CHECK(holds(where(v > 3, v, -1), {-1, 4}));
  CHECK(to(v, DType::float64).dtype() == DType::float64);
  CHECK(holds(dropout(v, 0.5, false), {3, 4}));
}

TEST_CASE_FIXTURE(Values, "1.0: shapes and indexing") {
  CHECK(flatten_last(view(reshape(m, {-1}), {1, 2, 2}), 2).shape() == Shape{1, 4});
  CHECK(flatten(squeeze(unsqueeze(m, 0), 0), 0, -1).shape() == Shape{4});
  CHECK(holds(t(m) + transpose(m, 0, 1) + permute(m, {1, 0}), {3, 9, 6, 12}));
  CHECK(holds(expand(v, {2, -1}) + expand_as(v, m), {6, 8, 6, 8}));
  CHECK(holds(cat(select(m, 1, -1), slice(v, 0, 1, 2, 1), 0), {2, 4, 4}));
  const auto [first, second] = copse::split<2>(v);
  CHECK(holds(copse::stack({second, first}, 0), {4, 3}));

  CHECK(holds(index_select(v, 0, swap) + gather(v, 0, swap), {8, 6}));
  CHECK(holds(segment_sum(v, 0, swap, 3) + scatter_sum(v, 0, swap, 3), {8, 6, 0}));
  CHECK(holds(index_add(v, 0, swap, v), {7, 7}));
  CHECK(holds(index_fill(v, 0, graph.indices({0}), 9) + masked_fill(v, v > 3, 0), {12, 4}));
  CHECK(holds(cat(masked_select(v, v > 3), repeat_interleave(v, swap, 0)), {4, 3}));
  CHECK(holds(one_hot(swap, 2), {0, 1, 1, 0}));
  const copse::SparseCoo sparse = sparse_coo(reshape(swap, {1, 2}), v, {3});
  CHECK(holds(copse::to_dense({sparse.indices, sparse.values, sparse.shape}), {4, 3, 0}));
}

TEST_CASE_FIXTURE(Values, "1.0: linear algebra") {
  const copse::Parameter weight("w", m.value()), bias("b", v.value());
  CHECK(holds(linear(v, weight) + linear(v, weight, bias) - matmul(m, v), {14, 29}));
  CHECK(holds(mm(m, m) + bmm(unsqueeze(m, 0), unsqueeze(m, 0)), {14, 20, 30, 44}));
  CHECK(holds(dot(v, v) - outer(v, v), {16, 13, 13, 9}));
  CHECK(holds(cross(graph.input({1, 0, 0}), graph.input({0, 1, 0}), -1), {0, 0, 1}));
  CHECK(holds(inv(m) + pinv(m, 1e-5), {-4, 2, 3, -1}));
  const Expr squares = diag(v * v, 0);
  CHECK(holds(exp(logdet(squares) / 2), {12}));
  CHECK(holds(cholesky_solve(squares, cholesky(squares), false), {1, 0, 0, 1}));
}

TEST_CASE_FIXTURE(Values, "1.0: reductions and losses") {
  CHECK(holds(copse::stack({sum(m), mean(m), var(v, {0}, 1, false), norm(v), max(m), min(m)}),
              {10, 2.5, 0.5, 5, 4, 1}));
  CHECK(holds(copse::stack({argmax(m), argmin(v, 0, false)}), {3, 0}));
  CHECK(holds(row_sum(m) - sum(m, {1}, true) + t(col_sum(m)), {4, 6}));
  CHECK(holds(squared_frobenius(m) + euclidean_distance(v, v + v, 0), {35}));
  CHECK(holds(log(softmax(v, -1)) + log_softmax(v) + 2 * logsumexp(v), {6, 8}));
  CHECK(holds(standardize(v, {0}, 0.5) + layer_norm(v, {2}, v, v, 0), {-0.5, 8.5}));
  const std::vector terms{v, -v};
  CHECK(holds(copse::sum(terms) + copse::mean({v, v}) + attention(v, terms, terms, 0.0), {3, 4}));

  const Expr even = graph.zeros({2, 2});
  CHECK(holds(exp(cross_entropy(v - v, 1) + cross_entropy(even, swap, v, Reduction::mean, -100)),
              {4}));
  CHECK(holds(nll_loss(m, swap, {}, Reduction::none, -100), {-2, -3}));
  CHECK(holds(soft_nll_loss(m, m), {-5, -25}));
  CHECK(holds(copse::stack({mse_loss(m, even, Reduction::sum), l1_loss(m, even),
                            smooth_l1_loss(m, even, Reduction::mean, 1)}),
              {30, 2.5, 2}));
  CHECK(holds(exp(binary_cross_entropy_with_logits(zero, one, one, Reduction::sum)), {2}));
}

TEST_CASE_FIXTURE(Values, "1.0: gradients and the tape") {
  std::vector<float> seen;
  const Expr leaf = with_grad(v), kept = retain_grad(leaf * leaf);
  Expr y = on_grad(kept, [&](const Tensor& gradient) { seen.push_back(gradient[0]); });
  y = debug_grad(y, [&](const Tensor&, bool has_nan, bool has_large) {
    seen.push_back(has_nan || has_large ? 1 : 0);
  });
  sum(assign(v, y) * 5 + detach(leaf)).backward();
  CHECK(seen == std::vector<float>{0, 5});
  CHECK((leaf.grad() == Tensor({2}, {30, 40}) && kept.grad() == Tensor({2}, {5, 5})));
  leaf.zero_grad();
  CHECK(leaf.grad() == Tensor(Shape{2}));
  {
    const copse::NoGrad off(graph);
    CHECK((leaf.requires_grad() && !tanh(leaf).requires_grad()));
  }

  const Expr x = graph.parameter(Tensor({2}, {1, 2})), z = tanh(x);
  const copse::Expr::Producer producer = z.op().value();
  CHECK((producer.name == "tanh" && producer.inputs.at(0).id() == x.id()));
  CHECK((z.tape().front().id() == z.id() && &z.graph() == &graph));
  CHECK((z.device() == copse::DeviceKind::cpu && !to_string(z).empty()));
  const copse::MemoryReport report = tanh(v).memory_report();
  CHECK((report.parameters.tensors == 0 && report.constants.bytes == 8 &&
         report.intermediates.tensors == 1));
}

TEST_CASE_FIXTURE(Values, "1.0: custom ops, traced cells and gradcheck") {
  const copse::CustomOp square(
      {.name = "square",
       .result = [](std::span<const copse::TensorType> inputs) { return inputs[0]; },
       .forward =
           [](const copse::ForwardBatch& batch) {
             if (batch.input_type(0) != batch.result_type() ||
                 batch.result_type().shape.size() != 1) {
               batch.refuse(0, "it takes one number");
             }
             for (Index call = 0; call < batch.size(); ++call) {
               batch.result<double>(call)[0] = std::pow(batch.input<double>(call, 0)[0], 2);
             }
           },
       .backward =
           [](const copse::BackwardBatch& batch, std::size_t input) {
             for (Index call = 0; call < batch.size(); ++call) {
               const double slope =
                   2 * batch.result<double>(call)[0] / batch.input<double>(call, input)[0];
               batch.gradient<double>(call)[0] = slope * batch.upstream<double>(call)[0];
             }
           }});
  CHECK(holds(square(graph.constant(Tensor({1}, std::vector{3.0}))), {9}));
  CHECK_THROWS_AS(square(to(v, DType::float64)).value(), copse::Error);
  const copse::GradcheckResult result = gradcheck(
      executor, [&](std::span<const Expr> inputs) { return square(inputs); }, {Tensor({1}, {3})},
      copse::GradcheckOptions{.step = 1e-6, .absolute = 1e-5, .relative = 1e-3});
  CHECK((result && result.mismatch.empty()));

  const copse::Traced<2, 2> both{[](Expr a, Expr b) { return std::array{a + b, a * b}; }};
  const auto [total, product] = both(v, v);
  CHECK(holds(cat(total, product), {6, 8, 9, 16}));
}

}  // namespace
