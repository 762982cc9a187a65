// Each case starts from IR that passes, plants one fault, and expects to be told of it.

#include "runtime/ir/verify.h"

#include "tests/support/hand_built.h"

namespace copse::detail {
namespace {

/// Five steps, of which 0 and 1 are independent. Step 3 reuses the memory of step 0.
struct SoundPlan : HandCode {
  SoundPlan() {
    const Operand a = op(Op::tanh, {input()});       // %1
    const Operand b = op(Op::exp, {input()});        // %2
    const Operand c = op(Op::add, {a, b});           // %3
    const Operand d = op(Op::sigmoid, {c});          // %4
    op(Op::relu, {op(Op::abs, {rows(d, {1, 0})})});  // %5, %6
    plan = steps({{1}, {2}, {3, 4}, {5}, {6}});
    place(1, Storage::temporary, 0);
    place(2, Storage::temporary, 16);
    place(3, Storage::scratch, 0);
    place(4, Storage::kept, 0);
    place(5, Storage::temporary, 0);
    place(6, Storage::kept, 16);
    plan.steps[StepId(2)].scratch_width = kWidth;
    plan.temporary_floats = plan.kept_floats = 32;
    link({{2}, {2}, {3}, {4}, {}});
  }

  void place(std::uint32_t value, Storage storage, std::size_t offset) {
    plan.placements[value - 1] = {ValueId(value), storage, offset};
  }
  void link(const std::vector<std::vector<std::uint32_t>>& successors) {
    plan.successors.clear();
    for (Step& step : plan.steps) step.predecessor_count = 0;
    for (const StepId id : plan.steps.ids()) {
      plan.steps[id].first_successor = narrow(plan.successors.size());
      plan.steps[id].successor_count = narrow(successors[id.index()].size());
      for (const std::uint32_t next : successors[id.index()]) {
        ++plan.steps[plan.successors.emplace_back(next)].predecessor_count;
      }
    }
  }

  Plan plan;
};

}  // namespace

TEST_CASE("the verifier finds each fault of an instruction") {
  HandCode hand;
  const ParameterId weight = hand.weight("W");
  const Operand x = hand.linear(weight, HandCode::input());
  hand.sum(hand.op(Op::add, {x, hand.rows(x, {1, 0})}), {0, 1});
  CHECK_NOTHROW(verify_code(hand.code, ValueId(0)));

  const auto verify_with = [&](const Instruction& instruction,
                               const std::vector<Operand>& operands) {
    verify_code(hand.code, hand.code.append(instruction, operands));
  };
  const Instruction tanh{.op = Op::tanh, .rows = 2, .width = 8};
  CHECK_NOTHROW(verify_with(tanh, {x}));
  CHECK_FAULT(verify_with(tanh, {x, x}), "%5 has the wrong number of operands");
  CHECK_FAULT(verify_with(tanh, {x.columns(0, 4)}), "widths do not fit");
  CHECK_FAULT(verify_with(tanh, {x.columns(1, 8)}), "beyond its operand's columns");
  CHECK_FAULT(verify_with(tanh, {hand.rows(x, {1, 2})}), "beyond its operand's rows");
  CHECK_FAULT(verify_with(tanh, {hand.rows(x, {2, 0})}), "beyond its operand's rows");
  CHECK_FAULT(verify_with({.op = Op::tanh, .rows = 0, .width = 8}, {x}), "has no rows");
  CHECK_FAULT(verify_with({.op = Op::sum, .rows = 2, .width = 8}, {x}), "wrong kind of operand");
  CHECK_FAULT(verify_with({.op = Op::slice, .rows = 2, .width = 8}, {x}), "should have replaced");
  CHECK_FAULT(verify_with({.op = Op::linear, .rows = 2, .width = 8}, {x}), "lacks its parameter");
  CHECK_FAULT(verify_with({.op = Op::full, .rows = 9, .width = 8}, {}), "lacks its data");
  CHECK_FAULT(verify_with({.op = Op::tanh, .rows = 2, .width = 8, .has_bias = true}, {x}),
              "has a bias");
  CHECK_FAULT(verify_with({.op = Op::linear, .rows = 2, .width = 8, .parameter = weight}, {x}),
              "widths do not fit");
  const Attributes integers{.dtype = DType::int64, .operand_dtype = DType::int64};
  CHECK_FAULT(verify_with({.op = Op::tanh, .rows = 2, .width = 8, .attributes = integers}, {x}),
              "takes real numbers");
}

TEST_CASE_FIXTURE(SoundPlan, "the verifier finds each fault of a step") {
  CHECK_NOTHROW(verify_steps(code, plan));
  CHECK_FAULT(verify_steps(code, steps({{1}, {3}, {2}})), "%2 is read before it is written");
  CHECK_FAULT(verify_steps(code, steps({{1}, {1}})), "%1 is computed twice");
  CHECK_FAULT(verify_steps(code, steps({{4, 5}})), "%5 reads across rows");
  CHECK_FAULT(verify_steps(code, steps({{0}})), "%0 is in a step, but has nothing to run");

  op(Op::tanh, {input()}, 3);     // %7
  linear(weight("W"), input(0));  // %8
  linear(weight("V"), input(8));  // %9
  code.begin_phase();
  op(Op::tanh, {input()});  // %10
  CHECK_FAULT(verify_steps(code, steps({{1, 7}})), "%7 has other rows");
  CHECK_FAULT(verify_steps(code, steps({{1, 8}})), "%8 is in the wrong kind of step");
  CHECK_FAULT(verify_steps(code, steps({{8, 9}})), "%9 has another input");
  CHECK_FAULT(verify_steps(code, steps({{1, 10}})), "%10 is in a step of another phase");
}

TEST_CASE_FIXTURE(SoundPlan, "the verifier finds each fault of memory") {
  CHECK_NOTHROW(verify_memory(code, plan));
  const auto verify_with = [&](std::uint32_t value, Storage storage, std::size_t offset) {
    Plan faulty = plan;
    faulty.placements[value - 1] = {ValueId(value), storage, offset};
    verify_memory(code, faulty);
  };
  CHECK_FAULT(verify_with(2, Storage::temporary, 8), "%2 overwrites a value");
  CHECK_FAULT(verify_with(6, Storage::kept, 0), "%6 overwrites a value");
  // Its step is the last to read %1, but still does so for later rows.
  CHECK_FAULT(verify_with(4, Storage::temporary, 0), "%4 overwrites a value");
  CHECK_FAULT(verify_with(2, Storage::temporary, 24), "%2 lies beyond");
  CHECK_FAULT(verify_with(3, Storage::scratch, 1), "%3 lies beyond");
  CHECK_FAULT(verify_with(1, Storage::scratch, 0), "%3 reads another step's scratch");
  CHECK_FAULT(verify_with(6, Storage::none, 0), "%6 has no memory");
}

TEST_CASE_FIXTURE(SoundPlan, "the verifier finds each fault of the edges") {
  CHECK_NOTHROW(verify_edges(code, plan));
  ++plan.steps[StepId(4)].predecessor_count;
  CHECK_FAULT(verify_edges(code, plan), "miscounts its predecessors");
  link({{2}, {}, {3}, {4}, {}});
  CHECK_FAULT(verify_edges(code, plan), "%3 may run before its operand");
  link({{2}, {2}, {3}, {4}, {4}});
  CHECK_THROWS_AS(verify_edges(code, plan), std::logic_error);
}

TEST_CASE("the verifier finds memory that is reused without an edge") {
  HandCode hand;
  hand.op(Op::exp, {hand.op(Op::tanh, {HandCode::input()})});
  hand.op(Op::abs, {HandCode::input()});
  Plan plan = hand.steps({{1}, {2}, {3}});
  plan.placements = {{ValueId(1), Storage::temporary},
                     {ValueId(2), Storage::kept},
                     {ValueId(3), Storage::temporary}};
  plan.temporary_floats = plan.kept_floats = 16;
  plan.successors = {StepId(1)};
  plan.steps[StepId(0)].successor_count = plan.steps[StepId(1)].predecessor_count = 1;
  CHECK_NOTHROW(verify_memory(hand.code, plan));  // In order, it is safe.
  CHECK_FAULT(verify_edges(hand.code, plan), "%3 may overwrite");
}

}  // namespace copse::detail
