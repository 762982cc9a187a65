#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("a bad argument names the op and the values, and the graph carries on") {
  Executor executor;
  Graph graph(executor);
  const Parameter weight("w", Tensor({4, 2}));
  const Parameter bias("b", Tensor(Shape{3}));
  const Expr two = graph.input({1, 2});
  const Expr three = graph.input({1, 2, 3});
  const Expr matrix = graph.parameter(weight);

  CHECK_FAILS(two + three, "add: shapes [2] and [3] do not broadcast");
  CHECK_FAILS(linear(three, weight),
              "linear: weight 'w' [4, 2] takes 2 inputs, but x has shape [3]");
  CHECK_FAILS(linear(two, weight, bias), "gives 4 outputs, but bias 'b' has shape [3]");
  CHECK_FAILS(linear(three, bias), "linear: weight 'b' has shape [3]");
  CHECK_FAILS(matmul(matrix, three), "matmul: the inner extents of shapes [4, 2] and [3]");
  CHECK_FAILS(matmul(sum(two), two), "matmul: takes matrices and vectors, but got shapes [] and");
  CHECK_FAILS(graph.lookup(weight, 4), "lookup: row 4 is outside table 'w' of shape [4, 2]");
  CHECK_FAILS(graph.lookup(weight, -1), "lookup: row -1");
  CHECK_FAILS(graph.lookup(weight, Index{1} << 32), "lookup: row 4294967296");
  CHECK_FAILS(graph.input(std::vector<float>(5), {2, 2}), "input: shape [2, 2] takes 4 values");
  CHECK_FAILS(cat({two, matrix}), "cat: shapes [2] and [4, 2]");
  CHECK_FAILS(cat(std::span<const Expr>()), "cat: needs at least one part");
  CHECK_FAILS(slice(three, 1, 0, 2), "slice: dim 1 is out of range for shape [3]");
  CHECK_FAILS(slice(three, 0, 0, 2, 0), "slice: step 0 is not positive");
  CHECK_FAILS(slice(sum(two), 0, 0, 1), "slice: a scalar has no axis");
  CHECK_FAILS(split<2>(three), "split: shape [3] does not divide into 2");
  CHECK_FAILS(reshape(three, {2}), "reshape: shape [3] does not fit [2]");
  CHECK_FAILS(sum({two, two, three}), "sum: term 0 has shape [2], but term 2 has shape [3]");
  CHECK_FAILS(mean(std::span<const Expr>()), "mean: needs at least one term");
  CHECK_FAILS(cross_entropy(matrix, 0), "one label takes a vector, but got shape [4, 2]");
  CHECK_FAILS(cross_entropy(three, 3), "cross_entropy: label 3 is outside logits of shape [3]");
  CHECK_FAILS(cross_entropy(three, -1), "cross_entropy: label -1");
  CHECK_FAILS(dropout(two, 1.5), "dropout: rate 1.5");
  CHECK_FAILS(dropout(two, kNaN), "dropout: rate nan");
  CHECK_FAILS(two.backward(), "backward: needs a loss with one element, but got shape [2]");
  std::vector<float> buffer(4);
  CHECK_FAILS(graph.infer(std::vector{two, three}, buffer),
              "have 5 elements, but the buffer holds 4");

  CHECK(sum(cat({two, three})).item() == 9);
}

TEST_CASE("an op that is made of others throws in its own name") {
  Executor executor;
  Graph graph(executor);
  const Expr v = graph.input({1, 2, 3});
  const Expr m = graph.zeros({2, 4});
  const Expr i = graph.indices({0, 1});
  const Expr mask = i > 0;
  const Expr half = to(v, DType::float16);

  CHECK_FAILS(gt(v, m), "gt: shapes");
  CHECK_FAILS(clamp(v, m, 1), "clamp: shapes [3] and [2, 4] do not broadcast");
  CHECK_FAILS(where(v, v, 0), "where: the condition must be bool, but is float32");
  CHECK_FAILS(-mask, "neg: does not take booleans");
  CHECK_FAILS(half + half, "add: float16 has no arithmetic");
  CHECK_FAILS(exp(to(v, DType::bfloat16)), "exp: bfloat16 has no arithmetic");
  CHECK_FAILS(silu(half), "silu: float16 has no arithmetic");
  CHECK_FAILS(sum(half), "sum: float16 has no arithmetic");
  CHECK_FAILS(mean(i), "mean: takes float32 or float64, but got int64");
  CHECK_FAILS(var(m, 2), "var: dim 2 is out of range for shape [2, 4]");
  CHECK_FAILS(norm(m, {1, -1}), "norm: dims [1, -1] name an axis twice");
  CHECK_FAILS(min(graph.zeros({0})), "min: there are no elements to choose from");
  CHECK_FAILS(row_sum(v), "row_sum: dim 1 is out of range");
  CHECK_FAILS(softmax(m, -3), "softmax: dim -3");
  CHECK_FAILS(layer_norm(m, {2}), "layer_norm: shape [2, 4] does not end in the normalized axes");
  CHECK_FAILS(layer_norm(m, {4}, v), "layer_norm: the weight has shape [3], not [4]");
  CHECK_FAILS(attention(v, {}, {}), "attention: needs one or more keys");
  CHECK_FAILS(attention(v, std::vector{m}, std::vector{m}),
              "attention: the query and the keys must be vectors");
  CHECK_FAILS(sum({v, to(v, DType::float64)}), "sum: term 0 is float32, but term 1 is float64");

  CHECK_FAILS(view(m, {-1, -1}), "view: shape [2, 4] does not fit [-1, -1]");
  CHECK_FAILS(reshape(m, {3, -1}), "reshape: shape [2, 4] does not fit [3, -1]");
  CHECK_FAILS(flatten(m, 1, 0), "flatten: dim 1 comes after dim 0");
  CHECK_FAILS(flatten_last(m, 3), "flatten_last: cannot merge 3 axes");
  CHECK_FAILS(permute(m, {0, 0}), "permute: [0, 0] is not an order of the axes");
  CHECK_FAILS(expand_as(v, m), "expand_as: shape [3] does not broadcast to [2, 4]");
  CHECK_FAILS(expand(v, {1 << 30, 3}), "has more than 2147483647 elements");
  CHECK_FAILS(select(m, 1, -5), "select: index -5 is outside dim 1 of shape [2, 4] in sample 0");
  CHECK_FAILS(stack({v, m}), "stack: part 0 has shape [3], but part 1 has shape [2, 4]");
  CHECK_FAILS(cat({m, t(m)}, 1), "cat: shapes [2, 4] and [4, 2] differ beyond dim 1");

  CHECK_FAILS(index_select(m, 0, v), "index_select: the index must be int64, but is float32");
  CHECK_FAILS(gather(m, 0, i), "gather: an index of shape [2] does not fit shape [2, 4]");
  CHECK_FAILS(segment_sum(m, 1, i, 2), "segment_sum: got 2 indices for dim 1");
  CHECK_FAILS(scatter_sum(m, 0, i, 2), "scatter_sum: the index has shape [2]");
  CHECK_FAILS(index_add(m, 0, i, graph.zeros({2, 1})), "index_add: shapes [2, 4] and [2, 1]");
  CHECK_FAILS(masked_fill(m, mask, 0), "masked_fill: shape [2] does not broadcast to [2, 4]");
  CHECK_FAILS(masked_select(v, v), "masked_select: the mask must be bool");
  CHECK_FAILS(repeat_interleave(m, -i, 0), "repeat_interleave: cannot repeat a position -1 times");
  CHECK_FAILS(repeat_interleave(m, i * (Index{1} << 40), 0), "repeat_interleave: cannot repeat");
  CHECK_FAILS(one_hot(v), "one_hot: the index must be int64");
  CHECK_FAILS(sparse_coo(i, v, {4}), "sparse_coo: indices of shape [2] and values of shape [3]");

  CHECK_FAILS(nll_loss(v, i), "nll_loss: takes shapes [N, C] and [N], or [C] and []");
  CHECK_FAILS(cross_entropy(m, i, v), "cross_entropy: there are 4 classes");
  CHECK_FAILS(mse_loss(m, v), "mse_loss: x has shape [2, 4], but the target has shape [3]");
  CHECK_FAILS(mm(m, m), "mm: the inner extents of shapes [2, 4] and [2, 4] differ");
  CHECK_FAILS(bmm(m, m), "bmm: takes operands of rank 3");
  CHECK_FAILS(matmul(t(m), i), "must be float32, but is int64");
  CHECK_FAILS(cross(m, m), "cross: dim -1 of shapes [2, 4] and [2, 4] must have extent 3");
  CHECK_FAILS(inv(m), "inv: takes square matrices, but got shape [2, 4]");
  CHECK_FAILS(cholesky_solve(m, diag(v)), "cholesky_solve: a factor of shape [3, 3] does not fit");

  std::vector<float> buffer(2);
  CHECK_FAILS(graph.infer({&i, 1}, buffer),
              "infer: the buffer holds float32, but output 0 is int64");
  CHECK_FAILS(v + m, "add: shapes");  // None of them has left its name behind.
}

TEST_CASE("an empty, stale or foreign handle throws") {
  Executor executor;
  Graph graph(executor);
  Graph other(executor);
  const Expr x = graph.input({1});
  CHECK_FAILS(tanh(Expr()), "tanh: got an empty Expr");
  CHECK_FAILS(x * other.input({1}), "mul: got an Expr from another graph");
  CHECK_FAILS(other.evaluate({&x, 1}), "evaluate: got an Expr from another graph");

  graph.clear();
  const Expr same_place = graph.input({2});
  CHECK_FAILS(x.value(), "value: got a stale Expr");
  CHECK_FAILS(x.backward(), "backward: got a stale Expr");
  CHECK_FAILS(same_place + x, "add: got a stale Expr");

  const Expr orphan = Graph(executor).input({3});
  Graph successor(executor);
  successor.input({4});
  CHECK_FAILS(orphan.value(), "stale Expr");
}

}  // namespace copse
