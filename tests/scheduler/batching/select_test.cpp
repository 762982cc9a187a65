#include "tests/scheduler/batching/batching.h"

namespace copse::detail {

TEST_CASE_FIXTURE(HandBatch,
                  "select finds the ancestors of the outputs, and ranks their products") {
  const NodeId h = linear(weight("W"), input());
  op(Op::tanh, {h});
  CHECK(select({linear(weight("V"), h)}) ==
        "live: #0 #1 #3\n"
        "rank 0: linear(W)\n"
        "rank 1: linear(V)\n");
  CHECK(select({}) == "live:\n");
}

TEST_CASE_FIXTURE(HandBatch, "select gives the products of one recurrence one rank") {
  const ParameterId a = weight("A"), b = weight("B");
  const NodeId once = linear(b, linear(a, input()));
  select({once});
  CHECK_FALSE(selection.products.interleaved());
  CHECK(select({linear(weight("C"), linear(a, once))}) ==
        "live: #0 #1 #2 #3 #4\n"
        "rank 1: linear(A), recurrent\n"
        "rank 1: linear(B)\n"
        "rank 2: linear(C)\n");
  CHECK(selection.products.interleaved());
}

TEST_CASE_FIXTURE(HandBatch, "select stops at earlier rounds, and finds what they left out") {
  const NodeId x = input();
  const NodeId left_out = op(Op::exp, {x});
  const NodeId first = op(Op::tanh, {x});
  bucket({first});
  CHECK(select({op(Op::add, {first, left_out})}) == "live: #1 #3\n");
  CHECK(selection.nodes.size() == 2);  // It does not span the earlier round.
}

TEST_CASE_FIXTURE(HandBatch, "the verifier finds a selection that has too little or too much") {
  const NodeId x = input();
  const std::array y{op(Op::tanh, {x})};
  select({x});
  CHECK_FAULT(verify_selection(y, buckets, selection.nodes), "#1 is needed");
  bucket({y[0]});
  CHECK_FAULT(verify_selection(y, buckets, selection.nodes), "#0 is selected a second time");
}

}  // namespace copse::detail
