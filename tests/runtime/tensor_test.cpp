#include <limits>
#include <sstream>

#include <copse/parameter.h>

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

TEST_CASE("a tensor keeps its dtype, and converts only when asked") {
  const Tensor big({2}, std::vector<Index>{(Index{1} << 62) + 1, -3});
  CHECK(big.values<Index>()[0] % 2 == 1);
  CHECK(big.to_vector<double>() == std::vector{0x1p62, -3.0});
  CHECK(big != big.to(DType::float64));
  CHECK_FAILS(big.values(), "tensor: it holds int64 where float32 is needed");
  CHECK_FAILS(Tensor({3}, std::vector{1.0}), "shape [3] takes 3 values, but got 1");
  CHECK_FAILS(Parameter("w", big), "parameter: 'w' holds float32, but the value is int64");

  const Tensor reals({4}, {-2.75, 0, 1e30F, std::numeric_limits<float>::quiet_NaN()});
  constexpr Index kLeast = std::numeric_limits<Index>::min();
  CHECK(reals.to_vector<Index>() == std::vector<Index>{-2, 0, kLeast, kLeast});
  CHECK(reals.to_vector<bool>() == std::vector{true, false, true, true});
  CHECK(Tensor({}, {0.1F}).to(DType::float16).item() == 0x1.998p-4F);

  std::ostringstream text;
  text << big << ' ' << reals.to(DType::boolean);
  CHECK(text.str() == "[2] int64 {4611686018427387905, -3} [4] bool {1, 0, 1, 1}");
}

TEST_CASE("float16 and bfloat16 take two bytes, and act as the numbers that they stand for") {
  const Tensor x({4}, {-3, 0.1F, 1e5, -0.0F});
  CHECK(x.to(DType::bfloat16).to_vector() == std::vector<float>{-3, 0x1.9ap-4F, 99840, 0});
  CHECK(x.to(DType::bfloat16).to(DType::float16)[2] == std::numeric_limits<float>::infinity());
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor half = x.to(dtype);
    CHECK(half.bytes().size() == 8);
    CHECK(half.argmax() == 2);
    CHECK(half[0] == -3);
    CHECK(half == Tensor({4}, {-3, 0.1F, 1e5, 0}).to(dtype));
    CHECK(half != Tensor::zeros(half.type()));
    std::ostringstream text;
    text << Tensor({2}, {-3, 0.5}).to(dtype);
    CHECK(text.str() == "[2] " + to_string(dtype) + " {-3, 0.5}");
  }
}

}  // namespace copse
