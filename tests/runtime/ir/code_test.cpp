#include <set>
#include <type_traits>

#include "tests/support/hand_built.h"

namespace copse::detail {

static_assert(!std::is_convertible_v<NodeId, ValueId> && !std::is_convertible_v<unsigned, StepId> &&
              !std::is_convertible_v<BucketId, unsigned>);

TEST_CASE("the op table agrees with itself") {
  std::set<std::string> names;
  for (std::uint8_t i = 0; i < kOpCount; ++i) {
    const Op op{i};
    INFO(std::string(info(op).name));
    // An op on a number and a computed lookup are other forms of an op, and go by its name.
    if (!has_trait(op, kNumber) && op != Op::lookup_computed) {
      CHECK(names.insert(info(op).name).second);
    }
    CHECK((kernel_kind(op) == KernelKind::none) == (is_view(op) || has_trait(op, kTapeOnly)));
    if (kernel_kind(op) != KernelKind::none) {
      CHECK((step_kind(op) != StepKind::program) == is_heavy(op));
    }
    if (has_trait(op, kAccumulates)) CHECK(has_trait(op, kParameter));
  }
}

TEST_CASE("an operand keeps an index list only if its rows are out of order") {
  HandCode hand;
  const Operand x = hand.op(Op::tanh, {HandCode::input()}, 4);
  CHECK(hand.rows(x, {1, 2, 3}).kind == Operand::Kind::view);
  CHECK(hand.rows(x, {2, 2, 2}).kind == Operand::Kind::repeat);
  CHECK(hand.code.mark().refs == 0);

  const Operand shuffled = hand.rows(x, {3, 0, 1});
  CHECK(shuffled.kind == Operand::Kind::gather);
  CHECK(hand.code.ref(shuffled.columns(2, 4), 0) == Ref{x.first.value, 3, 2});
}

TEST_CASE("an instruction lists each value that it reads once, and whether row by row") {
  HandCode hand;
  const Operand x = hand.op(Op::tanh, {HandCode::input()});
  const auto aligned = hand.op(Op::add, {x, x}).first.value;
  const auto crossed = hand.op(Op::add, {x, hand.rows(x, {1, 0})}).first.value;
  REQUIRE(hand.code.reads(aligned).size() == 1);
  REQUIRE(hand.code.reads(crossed).size() == 1);
  CHECK(hand.code.reads(aligned).front().aligned);
  CHECK_FALSE(hand.code.reads(crossed).front().aligned);
}

TEST_CASE("a view of a product tells its inputs from its bias") {
  HandCode hand;
  std::vector inputs{HandCode::input(0).columns(0, 3), HandCode::input(8).columns(0, 5)};
  const Instruction product{.op = Op::linear, .rows = 2, .width = 8, .parameter = hand.weight("W")};
  const LinearView biased(hand.code,
                          LinearView::append(hand.code, product, inputs, HandCode::input(16)));
  CHECK(biased.inputs.size() == 2);
  CHECK(biased.depth == 8);
  REQUIRE(biased.bias != nullptr);
  CHECK(biased.bias->first.row == 16);

  const LinearView plain(hand.code, hand.linear(product.parameter, HandCode::input()).first.value);
  CHECK(plain.inputs.size() == 1);
  CHECK(plain.bias == nullptr);
}

}  // namespace copse::detail
