#include "tests/scheduler/planning/planning.h"

namespace copse::detail {
namespace {

struct PlanningMemory : Planning {
  std::string run(const Operand& wanted, const std::vector<std::vector<std::uint32_t>>& values,
                  ValueId keep_before = ValueId(0)) {
    want(wanted);
    plan = steps(values);
    plan_memory(code, live, keep_before, plan, hazards, scratch);
    verify_memory(code, plan);
    return print_memory(plan);
  }
  /// Two layers: a product and two cheap ops, and then a product and one.
  Operand layers() {
    const ParameterId w = weight("W");
    return op(Op::tanh, {linear(w, op(Op::exp, {op(Op::tanh, {linear(w, input())})}))});
  }

  Hazards hazards;
  MemoryScratch scratch;
};

}  // namespace

TEST_CASE_FIXTURE(PlanningMemory, "what passes to or from a product within a step is a strip") {
  CHECK(run(layers(), {{1, 2, 3, 4, 5}}) ==
        "step 0: %1 strip+0, %2 scratch+0, %3 strip+16, %4 strip+0, %5 kept+0\n");
}

TEST_CASE_FIXTURE(PlanningMemory, "a value's storage follows from how long it is needed") {
  CHECK(run(layers(), {{1}, {2, 3}, {4}, {5}}) ==
        "step 0: %1 temporary+0\n"
        "step 1: %2 scratch+0, %3 temporary+16\n"
        "step 2: %4 temporary+0\n"
        "step 3: %5 kept+0\n");
  CHECK(plan.temporary_floats == 32);
  CHECK(plan.kept_floats == 16);
}

TEST_CASE_FIXTURE(PlanningMemory,
                  "the values that a backward pass needs are kept, but not scratch") {
  CHECK(run(layers(), {{1}, {2, 3}, {4}, {5}}, ValueId(4))
            .starts_with("step 0: %1 kept+0\n"
                         "step 1: %2 scratch+0, %3 kept+16\n"
                         "step 2: %4 temporary+0\n"));
}

TEST_CASE_FIXTURE(PlanningMemory, "scratch is used again within a step") {
  const Operand last = op(Op::abs, {op(Op::log, {op(Op::exp, {op(Op::tanh, {input()})})})});
  run(last, {{1, 2, 3, 4}});
  CHECK(plan.placements[2].offset == plan.placements[0].offset);
}

TEST_CASE_FIXTURE(PlanningMemory, "a step that takes over memory waits for its last readers") {
  const Operand early = op(Op::exp, {op(Op::tanh, {input()})});
  const Operand unrelated = op(Op::abs, {input()});
  run(op(Op::add, {early, unrelated}), {{1}, {2}, {3}, {4}});
  REQUIRE(plan.placements[2].offset == plan.placements[0].offset);
  CHECK(std::ranges::any_of(
      hazards, [](Edge edge) { return edge.from == StepId(1) && edge.to == StepId(2); }));
}

}  // namespace copse::detail
