#include "scheduler/autodiff/differentiate.h"

#include "runtime/ir/verify.h"
#include "tests/support/hand_built.h"

namespace copse::detail {
namespace {

struct Differentiating : HandCode {
  /// The backward pass as text.
  std::string run(const Operand& loss) {
    const ValueId first = code.end_id();
    differentiate(code, loss.first, DType::float32, {}, backward, scratch);
    verify_code(code, first);
    return print(first);
  }
  /// The instructions of one op, in order.
  std::vector<ValueId> all(Op op) const {
    std::vector<ValueId> found;
    for (const ValueId id : IdRange<ValueId>{ValueId(0), code.end_id()}) {
      if (code[id].op == op) found.push_back(id);
    }
    return found;
  }

  BackwardPass backward;
  DifferentiateScratch scratch;
};

}  // namespace

TEST_CASE_FIXTURE(Differentiating, "the backward pass is more code, and gives constants nothing") {
  const Operand y = op(Op::tanh, {linear(weight("W"), input())});
  CHECK(run(sum(y, {0, 1})) ==
        "%4 = full()  1 x 1, value 1\n"
        "%5 = full()  2 x 7, value 0\n"
        "%6 = cat(%4, %5)  2 x 8\n"
        "%7 = tanh_gradient(%2, %6)  2 x 8\n"
        "%8 = accumulate_outer(W, %7, inputs[0:1, 0:8])  2 x 0\n");
  CHECK(backward.accumulations == std::vector{ValueId(8)});
}

TEST_CASE_FIXTURE(Differentiating, "all uses of a weight add to its gradient in one product") {
  const ParameterId w = weight("W");
  run(sum(linear(w, linear(w, linear(w, input()))), {0, 1}));
  CHECK(all(Op::linear_transposed).size() == 2);
  REQUIRE(all(Op::accumulate_outer).size() == 1);
  CHECK(code[all(Op::accumulate_outer).front()].rows == 3 * kRows);
}

TEST_CASE_FIXTURE(Differentiating,
                  "a table's gradient has only the rows that were read, once each") {
  const Operand x = op(Op::tanh, {rows(table(weight("E")), {5, 2, 5})}, 3);
  CHECK(run(sum(x, {0, 1, 2}))
            .ends_with("%8 = sum(lists{%7[1]}{%7[0] %7[2]})  2 x 8\n"
                       "%9 = accumulate(E, %8)  2 x 8, data 2 5\n"));
}

TEST_CASE_FIXTURE(Differentiating, "rows that the loss does not depend on are left out") {
  run(sum(op(Op::tanh, {linear(weight("W"), input())}), {1}));
  CHECK(code[all(Op::tanh_gradient).at(0)].rows == 1);
  CHECK(code[all(Op::accumulate_outer).at(0)].rows == 1);
}

TEST_CASE_FIXTURE(Differentiating, "the accumulations of one parameter are chained") {
  const ParameterId tied = weight("W");
  run(sum(linear(tied, rows(table(tied), {0, 1})), {0, 1}));
  REQUIRE(backward.accumulations.size() == 2);
  const ValueId first = backward.accumulations[0], last = backward.accumulations[1];
  CHECK(code[last].after == first);
  CHECK_FALSE(code[first].completes_gradient);
  CHECK(code[last].completes_gradient);
}

}  // namespace copse::detail
