#include "tests/scheduler/batching/batching.h"

namespace copse::detail {

TEST_CASE_FIXTURE(HandBatch, "merge reads rows that are in order as a view, and others by a list") {
  const ParameterId table = weight("E");
  const NodeId a = op(Op::tanh, {lookup(table, 1)});
  const NodeId b = op(Op::tanh, {lookup(table, 2)});
  const std::vector ends{op(Op::exp, {a}), op(Op::exp, {b}), op(Op::log, {b}), op(Op::log, {a})};
  CHECK(merge(ends) ==
        "%0 = lookup(E)  4 x 4\n"
        "%1 = tanh(E[1:3, 0:4])  2 x 4\n"
        "%2 = exp(%1)  2 x 4\n"
        "%3 = log(gather{%1[1] %1[0]})  2 x 4\n");
  CHECK(values.place(code, buckets.slot(ends[3])) == Ref{ValueId(3), 1, 0});
}

TEST_CASE("a slice is some columns of its operand, or without fusion a copy of them") {
  const auto run = [](bool fusion) {
    HandBatch hand;
    const NodeId x = hand.op(Op::tanh, {hand.input()});
    return hand.merge({hand.op(Op::exp, {hand.half(x, 2)})}, {.fusion = fusion});
  };
  CHECK(run(true).ends_with("%2 = exp(%1[0:1, 2:4])  1 x 2\n"));
  CHECK(run(false).ends_with("%2 = copy(%1[0:1, 2:4])  1 x 2\n%3 = exp(%2)  1 x 2\n"));
}

TEST_CASE_FIXTURE(HandBatch, "a product reads the parts of a concatenation of its own round") {
  const ParameterId w = weight("W", 8), v = weight("V", 8);
  const NodeId x = input();
  const NodeId a = op(Op::tanh, {x});
  const NodeId joined = cat(a, op(Op::exp, {x}));
  CHECK(merge({linear(w, joined)})
            .ends_with("%3 = cat(%1, %2)  1 x 8\n%4 = linear(W, %1, %2)  1 x 4\n"));
  CHECK(merge({linear(v, joined)}) == "%5 = linear(V, %3)  1 x 4\n");
}

TEST_CASE_FIXTURE(HandBatch, "sums of different lengths are one instruction") {
  const NodeId a = op(Op::tanh, {input()});
  const NodeId b = op(Op::tanh, {input()});
  CHECK(merge({op(Op::sum, {b}), op(Op::sum, {a, b, a})})
            .ends_with("%2 = sum(lists{%1[1]}{%1[0] %1[1] %1[0]})  2 x 4\n"));
}

}  // namespace copse::detail
