#include "tests/scheduler/planning/planning.h"

namespace copse::detail {

TEST_CASE_FIXTURE(Planning, "prune leaves out views, and what nothing wanted reads") {
  const Operand x = op(Op::tanh, {input()});
  const Operand unread = op(Op::exp, {x});
  CHECK(want(op(Op::log, {x})) == "%1 %3");
  CHECK(print_values(live.roots) == "%3");
  CHECK(want(unread) == "%1 %2");
  CHECK(want(input()).empty());
}

TEST_CASE_FIXTURE(Planning, "prune stops at stored values, and keeps what must run a second time") {
  const Operand lost = op(Op::exp, {op(Op::tanh, {input()})});
  states = {ValueState::merged, ValueState::stored, ValueState::computed};
  CHECK(want(op(Op::log, {lost})) == "%2 %3");
  CHECK(print_values(live.roots) == "%3 %2");
}

TEST_CASE_FIXTURE(Planning, "the verifier finds a value that was pruned wrongly") {
  const Operand y = op(Op::exp, {op(Op::tanh, {input()})});
  states = {ValueState::merged, ValueState::stored};
  CHECK(want(y) == "%2");
  states.back() = ValueState::computed;
  CHECK_FAULT(verify_live(code, states, {}, live), "%1 is needed, but is not live");
}

}  // namespace copse::detail
