// Errors that only the values can reveal.

#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

struct Refusal {
  std::string message;
  Tensor good, bad;
  std::function<Expr(Expr x, Expr given)> record;  ///< `x` is a learning matrix of shape [2, 2].
};

Tensor indices(const Shape& shape, std::vector<Index> values) { return {shape, std::move(values)}; }

std::vector<Refusal> refusals() {
  const Tensor identity({2, 2}, {1, 0, 0, 1});
  const Tensor fine = indices({2}, {1, 0});
  const Tensor beyond = indices({2}, {0, 2});
  const Traced<2> cell([](Expr x, Expr i) { return index_select(tanh(x), 0, i); });
  const std::string outside = " is outside an axis of extent 2";
  return {
      {"index_select: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) { return index_select(x, 0, i); }},
      {"index_select: index -1" + outside, fine, indices({2}, {-1, 0}),
       [](Expr x, Expr i) { return index_select(x, 1, i); }},
      {"index_select: index 4294967296" + outside, fine, indices({2}, {0, Index{1} << 32}), cell},
      {"gather: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) { return gather(x, 0, unsqueeze(i, 0)); }},
      {"segment_sum: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) { return segment_sum(x, 0, i, 2); }},
      {"scatter_sum: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) { return scatter_sum(x, 1, expand_as(i, x), 2); }},
      {"index_add: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) { return index_add(x, 0, i, x); }},
      {"index_fill: index -3" + outside, fine, indices({2}, {-3, 0}),
       [](Expr x, Expr i) { return index_fill(x, 0, i, 1); }},
      {"one_hot: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) { return x * one_hot(i, 2); }},
      {"nll_loss: index 2" + outside, fine, beyond, [](Expr x, Expr i) { return nll_loss(x, i); }},
      {"cross_entropy: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) { return cross_entropy(x, i); }},
      {"to_dense: index 2" + outside, fine, beyond,
       [](Expr x, Expr i) {
         return to_dense({unsqueeze(i, 1), flatten(sum(x)), {2, 2}});
       }},
      {"inv: the matrix is singular", identity, Tensor({2, 2}, {1, 2, 2, 4}),
       [](Expr x, Expr m) { return x * inv(m); }},
      {"inv: the matrix is singular", Tensor({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 10}),
       Tensor({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}), [](Expr x, Expr m) { return x * sum(inv(m)); }},
      {"cholesky: the matrix is not positive definite", identity, Tensor({2, 2}, {1, 2, 2, 1}),
       [](Expr x, Expr m) { return x * cholesky(m); }},
      {"cholesky: the matrix is not positive definite", identity, Tensor({2, 2}, {1, 0, 0, kNaN}),
       [](Expr x, Expr m) { return x * cholesky(m); }},
      {"cholesky_solve: the factor has a zero on its diagonal", identity, Tensor({2, 2}),
       [](Expr x, Expr m) { return cholesky_solve(x, m); }},
      {"pinv: the matrix holds a NaN or an infinity", identity,
       Tensor({2, 2}, {1, 0, 0, kInfinity}), [](Expr x, Expr m) { return x * pinv(m); }},
  };
}

}  // namespace

TEST_CASE("a bad index or matrix names the op and the sample, and no gradient is added") {
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    for (const Refusal& refusal : refusals()) {
      INFO(refusal.message);
      const Parameter weight("w", random_tensor({2, 2}, 0));
      Graph graph(executor);
      std::vector<Expr> losses;
      for (std::uint32_t sample = 10; sample < 14; ++sample) {
        graph.begin_sample(sample);
        const Expr given = graph.constant(sample == 12 ? refusal.bad : refusal.good);
        losses.push_back(sum(refusal.record(graph.parameter(weight), given)));
      }
      CHECK_FAILS(sum(losses).backward(), refusal.message + " in sample 12");
      CHECK(weight.grad() == Tensor({2, 2}));
      CHECK_FAILS(graph.infer(losses), refusal.message + " in sample 12");
      CHECK(losses[3].item() == losses[0].item());
    }
  }
}

TEST_CASE("checking finds a NaN in float64, and takes no integer for one") {
  Executor executor({.check_finite = true});
  Graph graph(executor);
  graph.begin_sample(4);
  const Expr minus_one = -graph.indices({1});
  CHECK(minus_one.item<Index>() == -1);
  CHECK_FAILS(log(to(minus_one, DType::float64)).value(), "log: its result holds NaN in sample 4");
}

TEST_CASE("checking lets through infinite bounds, and powers whose slope is zero") {
  Executor executor({.check_finite = true});
  Graph graph(executor);
  const Expr x = graph.parameter(Tensor({1}, {0}));
  sum(logsumexp(x) + clamp(x, -1, kInfinity) + pow(x, 0) + pow(graph.zeros({1}), x + 2)).backward();
  CHECK(x.grad().value().item() == 2);
}

}  // namespace copse
