#include <sstream>

#include <copse/tensor.h>

#include "tests/support/errors.h"

namespace copse {

TEST_CASE("a shape knows its rank and size") {
  CHECK(Shape{}.rank() == 0);
  CHECK(Shape{}.size() == 1);
  CHECK(Shape{3, 0}.size() == 0);
  CHECK(Shape{3, 4}.size() == 12);
  CHECK(Shape{3, 4}[-1] == 4);
  CHECK(Shape{3} != Shape{3, 1});
}

TEST_CASE("impossible shapes are refused") {
  CHECK_FAILS((Shape{2, -1}), "[2, -1] has a negative extent");
  CHECK_FAILS((Shape{1, 1, 1, 1, 1, 1, 1}), "more than 6 axes");
  CHECK_FAILS((Shape{1 << 20, 1 << 20}), "elements");
  CHECK_FAILS((Shape{0, 1 << 20, 1 << 20}), "elements");
  CHECK_FAILS((Shape{3, 4}[2]), "[3, 4] has no axis 2");
}

TEST_CASE("a tensor checks every access") {
  const Tensor tensor({3}, {1, 5, 5});
  CHECK(tensor[1] == 5);
  CHECK(tensor.argmax() == 1);
  CHECK_FAILS(tensor[3], "position 3 is outside shape [3]");
  CHECK_FAILS(tensor.item(), "the shape is [3]");
  CHECK_FAILS(Tensor(Shape{0}).argmax(), "no elements");
  CHECK_FAILS(Tensor({2, 2}, {1, 2, 3}), "takes 4 values, but got 3");
}

TEST_CASE("a tensor prints its shape and first elements") {
  std::ostringstream text;
  text << Tensor({2}, {1.5F, -2});
  CHECK(text.str() == "[2] {1.5, -2}");
}

}  // namespace copse
