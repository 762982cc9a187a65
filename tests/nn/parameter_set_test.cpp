#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("a first value depends on the seed and the name alone") {
  const auto first_value = [](std::uint64_t seed, const std::string& name, bool after_another) {
    ParameterSet parameters(seed);
    if (after_another) parameters.add("another", {3}, init::normal(1));
    return parameters.add(name, {8}, init::normal(1)).value();
  };
  CHECK(first_value(1, "a", false) == first_value(1, "a", true));
  CHECK(first_value(1, "a", false) != first_value(2, "a", false));
  CHECK(first_value(1, "a", false) != first_value(1, "b", false));
}

TEST_CASE("initializers have the stated spread") {
  const auto check_moments = [](const Initializer& initializer, double variance) {
    const Tensor tensor = initializer({200, 400}, 1);
    double mean = 0;
    double square = 0;
    for (const double value : tensor.values()) {
      mean += value / 80000;
      square += value * value / 80000;
    }
    CHECK(std::abs(mean) < 0.02 * std::sqrt(variance));
    CHECK(std::abs(square / variance - 1) < 0.02);
  };
  check_moments(init::uniform(3), 3);
  check_moments(init::normal(2), 4);
  check_moments(init::glorot(), 2.0 / 600);
  CHECK_FAILS(init::uniform(-1), "uniform: the scale -1");
  CHECK_FAILS(init::glorot()({3}, 0), "glorot: takes a matrix");
}

TEST_CASE("names are unique") {
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 2, 3);
  CHECK(parameters["layer.weight"].shape() == Shape{3, 2});
  CHECK_FAILS(Linear(parameters, "layer", 2, 3), "already has a parameter 'layer.weight'");
  CHECK_FAILS(parameters["layer"], "no parameter 'layer'");
}

TEST_CASE("a load lists all that is wrong, and changes nothing") {
  ParameterSet parameters;
  const Linear first(parameters, "a", 2, 3);
  const Linear second(parameters, "b", 2, 3);
  const TensorMap before = parameters.state();
  const TensorMap wrong{{"a.bias", Tensor(Shape{3})},
                        {"a.weight", Tensor({2, 3})},
                        {"b.weight", Tensor({3, 2})},
                        {"c", Tensor()}};
  CHECK_FAILS(
      parameters.load(wrong),
      "'a.weight' has shape [2, 3], expected [3, 2]; 'b.bias' [3] is missing; 'c' is extra");
  CHECK(parameters.state() == before);
}

TEST_CASE("loading takes float16 and bfloat16") {
  ParameterSet parameters;
  const Parameter weight = parameters.add("weight", {2}, init::constant(0));
  for (const auto& [dtype, value] : {std::pair{DType::float16, 0.5F}, {DType::bfloat16, 3.0F}}) {
    parameters.load({{"weight", Tensor({2}, {value, -1}).to(dtype)}});
    CHECK(weight.value() == Tensor({2}, {value, -1}));
  }
}

TEST_CASE("loading takes float64 that fits, and otherwise changes nothing") {
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 2, 2);
  const TensorMap before = parameters.state();
  const auto load = [&](const Tensor& bias) {
    parameters.load({{"layer.weight", Tensor({2, 2})}, {"layer.bias", bias}});
  };
  CHECK_FAILS(load(Tensor::zeros({{2}, DType::int64})),
              "load: 'layer.bias' is int64, expected float32");
  CHECK_FAILS(load(Tensor({2}, std::vector{0.0, 1e300})), "1e+300, which float32 cannot hold");
  CHECK(parameters.state() == before);
  load(Tensor({2}, std::vector{0.1, 1e-300}));
  CHECK(layer.bias.value() == Tensor({2}, {0.1F, 0}));
}

}  // namespace copse
