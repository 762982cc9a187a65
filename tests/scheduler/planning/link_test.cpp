#include "runtime/ir/cost.h"
#include "tests/scheduler/planning/planning.h"

namespace copse::detail {
namespace {

struct Linking : Planning {
  /// Steps that read nothing of each other, in phases of these sizes.
  void add_phases(const std::vector<int>& sizes) {
    std::vector<std::vector<std::uint32_t>> values;
    for (const int size : sizes) {
      code.begin_phase();
      for (int i = 0; i < size; ++i) {
        values.push_back({op(Op::tanh, {input()}).first.value.index()});
      }
    }
    plan = steps(values);
  }
  std::string run(const std::vector<std::array<std::uint32_t, 2>>& pairs) {
    Hazards hazards;
    for (const auto& [from, to] : pairs) hazards.push_back({StepId(from), StepId(to)});
    link_steps(code, hazards, plan, scratch);
    verify_edges(code, plan);
    return print_edges(plan);
  }

  LinkScratch scratch;
};

}  // namespace

TEST_CASE_FIXTURE(Linking, "each hazard becomes one edge, however often it is listed") {
  add_phases({3});
  CHECK(run({{0, 1}, {0, 2}, {1, 2}, {0, 2}}) == "step 0 -> 1 2\nstep 1 -> 2\n");
  CHECK(plan.steps.back().predecessor_count == 2);
}

TEST_CASE_FIXTURE(Linking, "a phase follows the one before through that one's last step") {
  add_phases({3, 2});
  CHECK(run({}) == "step 0 -> 2\nstep 1 -> 2\nstep 2 -> 3 4\n");
}

TEST_CASE_FIXTURE(Linking, "the critical path is the longest, with each step cut into tiles") {
  add_phases({3});
  plan.steps[StepId(0)].work = 100;
  plan.steps[StepId(1)].work = 10 * kLeastTileWork;  // Of two rows, so two threads can share it.
  plan.steps[StepId(2)].work = 7;
  run({{0, 2}, {1, 2}});
  CHECK(plan.work == 10 * kLeastTileWork + 107);
  CHECK(plan.critical_path == 5 * kLeastTileWork + 7);
}

}  // namespace copse::detail
