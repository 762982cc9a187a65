#include "tests/scheduler/planning/planning.h"

namespace copse::detail {
namespace {

struct Fusing : Planning {
  std::string run(const Operand& wanted, Fusion fusion = Fusion::cheap_ops) {
    want(wanted);
    fuse(code, live, fusion, plan, scratch);
    verify_steps(code, plan);
    return print_steps(plan);
  }

  FuseScratch scratch;
};

}  // namespace

TEST_CASE_FIXTURE(Fusing, "fuse joins aligned cheap ops, and products of one input") {
  const Operand a = linear(weight("W"), input());
  const Operand b = linear(weight("V"), input());
  const Operand cell = op(Op::multiply, {op(Op::sigmoid, {a}), b});
  const Operand last = op(Op::tanh, {rows(cell, {1, 0})});
  CHECK(run(last) ==
        "step 0: linear, 2 rows: %1 %2\n"
        "step 1: program, 2 rows: %3 %4\n"
        "step 2: program, 2 rows: %5\n");
  CHECK(plan.steps.front().flops == 2 * (2 * kRows * kWidth * kWidth));

  run(last, Fusion::none);
  CHECK(plan.steps.size() == 5);
}

TEST_CASE_FIXTURE(Fusing, "a product with many rows fuses, if the device can run that") {
  const auto layer = [&](std::uint32_t rows) {
    return op(Op::tanh, {linear(weight("W"), op(Op::exp, {input()}, rows), rows)}, rows);
  };
  const Operand tall = layer(500), low = layer(100);
  CHECK(run(tall, Fusion::with_products) == "step 0: program, 500 rows: %1 %2 %3\n");
  run(tall, Fusion::cheap_ops);
  CHECK(plan.steps.size() == 3);
  run(low, Fusion::with_products);
  CHECK(plan.steps.size() == 3);
}

TEST_CASE_FIXTURE(Fusing, "fuse makes no cycle around a product") {
  const Operand x = op(Op::tanh, {input()});
  CHECK(run(op(Op::add, {x, linear(weight("W"), x)})) ==
        "step 0: program, 2 rows: %1\n"
        "step 1: linear, 2 rows: %2\n"
        "step 2: program, 2 rows: %3\n");
}

TEST_CASE_FIXTURE(Fusing, "a group moves up to the group that it reads") {
  const Operand x = op(Op::tanh, {input()});
  const Operand product = linear(weight("W"), x);
  const Operand aside = op(Op::exp, {x});
  CHECK(run(op(Op::add, {product, rows(aside, {1, 0})}))
            .starts_with("step 0: program, 2 rows: %1 %3\n"));
}

TEST_CASE_FIXTURE(Fusing, "nothing fuses across phases") {
  const Operand x = op(Op::tanh, {input()});
  code.begin_phase();
  run(op(Op::exp, {x}));
  CHECK(plan.steps.size() == 2);
}

}  // namespace copse::detail
