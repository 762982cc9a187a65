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

  CHECK_FAILS(two + three, "add: shapes [2] and [3] differ");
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
  CHECK_FAILS(slice(three, 2, 4), "slice: 2 to 4 is not a range within shape [3]");
  CHECK_FAILS(slice(three, 2, 1), "slice: 2 to 1");
  CHECK_FAILS(slice(sum(two), 0, 1), "slice: a scalar has no axis");
  CHECK_FAILS(split<2>(three), "split: shape [3] does not divide into 2");
  CHECK_FAILS(reshape(three, {2}), "reshape: shapes [3] and [2]");
  CHECK_FAILS(sum({two, two, three}), "sum: term 0 has shape [2], but term 2 has shape [3]");
  CHECK_FAILS(mean(std::span<const Expr>()), "mean: needs at least one term");
  CHECK_FAILS(softmax(matrix), "softmax: takes a vector, but got shape [4, 2]");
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

TEST_CASE("an empty, stale or foreign handle throws") {
  Executor executor;
  Graph graph(executor);
  Graph other(executor);
  const Expr x = graph.input({1});
  CHECK_FAILS(tanh(Expr()), "tanh: got an empty Expr");
  CHECK_FAILS(x * other.input({1}), "multiply: got an Expr from another graph");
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
