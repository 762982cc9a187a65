// K-FAC on one layer: its factors, their inverses, and the step.

#include "tests/nn/kfac/layer.h"

#include "nn/kfac/algebra.h"

namespace copse {
namespace {

using Inversion = KfacOptions::Inversion;

const GivenUses two_uses{{{1, 0}, {2, 0}}, {{1, 2}, {2, 2}}};

/// Of row-major matrices, where `a` has `rows` rows.
Doubles product(const Doubles& a, std::size_t rows, const Doubles& b) {
  const std::size_t depth = a.size() / rows, columns = b.size() / depth;
  Doubles result(rows * columns);
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t k = 0; k < depth; ++k) {
      for (std::size_t j = 0; j < columns; ++j) {
        result[i * columns + j] += a[i * depth + k] * b[k * columns + j];
      }
    }
  }
  return result;
}

/// A damped factor as a square, also if only its diagonal is kept.
Doubles damped(const Doubles& factor, std::size_t order, double damping) {
  Doubles square = factor;
  if (factor.size() < order * order) square.assign(order * order, 0);
  for (std::size_t i = 0; i < order; ++i) {
    square[i * (order + 1)] = factor[factor.size() == order ? i : i * (order + 1)] + damping;
  }
  return square;
}

Doubles scaled(Doubles numbers, double factor) {
  for (double& number : numbers) number *= factor;
  return numbers;
}

TEST_CASE("a layer with a bias has the factors and the step worked out by hand") {
  for (const Inversion method : {Inversion::cholesky, Inversion::eigen}) {
    KfacOptions options = plain_kfac(1, 2);
    options.inversion = method;
    Layer layer(2, 2, options);
    layer.adds_bias = true;
    CHECK_CLOSE(layer.step(two_uses), 0.1, 0, -1. / 70, 1. / 7);
    CHECK_CLOSE(gradient_of(layer.b), 0.1, -1. / 70);
    CHECK_EXACT(average_of(layer.kfac, "w.input"), 1, 1, 1, 1, 2, 1, 1, 1, 1);
    CHECK_EXACT(average_of(layer.kfac, "w.error0"), 4, 2, 2, 2);
  }
}

TEST_CASE("one sample's step is its gradient over the damped squared norms") {
  CHECK_CLOSE(Layer(3, 2, plain_kfac(1, 5)).step({{{1, 2}, {3, 0, 4}}}),
              scaled({3, 6, 0, 0, 4, 8}, 1. / 180));
}

TEST_CASE("the damped factors times the step give back the gradient") {
  struct Case {
    Index outputs, inputs, largest_order;
  };
  std::vector<KernelSet> kernel_sets = tuned_kernel_sets();
  kernel_sets.push_back(KernelSet::reference);
  // Several jobs, and a diagonal on either side.
  for (const Case& sizes : {Case{3, 5, 9}, {197, 51, 200}, {30, 7, 9}, {7, 30, 9}, {4, 5, 0}}) {
    for (const KernelSet kernels : kernel_sets) {
      KfacOptions options = plain_kfac(0.5, 0.25);
      options.largest_order = sizes.largest_order;
      Layer layer(sizes.outputs, sizes.inputs, options, {.kernels = kernels});
      layer.backward(random_uses(9, sizes.outputs, sizes.inputs));
      const Doubles gradient = gradient_of(layer.w);
      layer.kfac.precondition(9, 1);
      const Doubles g = damped(average_of(layer.kfac, "w.error0"), sizes.outputs, 0.25);
      const Doubles a = damped(average_of(layer.kfac, "w.input"), sizes.inputs, 0.5);
      const Doubles back =
          product(product(g, sizes.outputs, gradient_of(layer.w)), sizes.outputs, a);
      CHECK(relative_error(back, gradient) < 2e-5);
      // A factor above the largest order keeps only its diagonal.
      const auto stored = std::ssize(average_of(layer.kfac, "w.input"));
      if (sizes.inputs > sizes.largest_order) {
        CHECK(stored == sizes.inputs);
      } else {
        CHECK(stored != sizes.inputs);
      }
    }
  }
}

TEST_CASE("one undamped step solves a least-squares problem") {
  Layer layer(1, 1, plain_kfac());
  Optimizer optimizer(layer.executor, layer.parameters, Sgd{1});
  Graph graph(layer.executor);
  std::vector<Expr> losses;
  for (const float x : {1.F, 2.F, 3.F, 4.F}) {
    const Expr residual = linear(graph.input({x}), layer.w, layer.b) - (x == 1 ? -1 : 1);
    losses.push_back(sum(residual * residual) / 2);
  }
  mean(losses).backward();
  layer.kfac.precondition(4, 1);
  optimizer.step();
  CHECK(layer.w.value().item() == doctest::Approx(0.6));
  CHECK(layer.b.value().item() == doctest::Approx(-1));
}

TEST_CASE("the undamped step does not depend on the basis of the inputs") {
  GivenUses uses = random_uses(8, 3, 2);
  const Doubles step = Layer(3, 2, plain_kfac()).step(uses);
  for (GivenUse& use : uses) {
    use.input = {2 * use.input[0] + use.input[1], use.input[0] + use.input[1]};
  }
  CHECK(relative_error(Layer(3, 2, plain_kfac()).step(uses), product(step, 3, {1, -1, -1, 2})) <
        1e-5);
}

TEST_CASE("repeating every sample changes neither factors nor step") {
  GivenUses twice = two_uses;
  twice.insert(twice.end(), two_uses.begin(), two_uses.end());
  Layer small(2, 2, plain_kfac(1, 2)), large(2, 2, plain_kfac(1, 2));
  CHECK_CLOSE(large.step(twice), small.step(two_uses));
  for (const char* factor : {"w.input", "w.error0"}) {
    CHECK_EXACT(average_of(large.kfac, factor), average_of(small.kfac, factor));
  }
}

TEST_CASE(
    "a summed loss, in several backward passes, has the factors of the mean and N times its step") {
  KfacOptions options = plain_kfac(1, 2);
  Layer mean(2, 2, options);
  options.loss = KfacOptions::Loss::sum;
  options.estimator = KfacOptions::Estimator::reduce;
  Layer sum(2, 2, options);
  for (const GivenUse& use : two_uses) sum.backward({use});
  sum.kfac.precondition(2, 1);
  CHECK_CLOSE(gradient_of(sum.w), scaled(mean.step(two_uses), 2));
  CHECK_EXACT(average_of(sum.kfac, "w.error0"), 4, 2, 2, 2);
}

TEST_CASE("heavy damping leaves the gradient, which the learning-rate factor scales") {
  KfacOptions options = plain_kfac(1e8, 1e9);
  CHECK_CLOSE(scaled(Layer(2, 2, options).step(two_uses), 1e17), 2, 2, 1, 2);
  options.learning_rate_factor = 2;
  CHECK_CLOSE(scaled(Layer(2, 2, options).step(two_uses), 1e17), 4, 4, 2, 4);
}

TEST_CASE("pi shares the damping between the factors") {
  KfacOptions options = plain_kfac(1, 1);
  options.use_pi = true;
  options.decay = std::nextafter(1.0, 0.0);
  const auto step_with = [&](double a, double g) {
    Layer layer(3, 2, options);
    const GivenUses ones{{{1, 1}, {1, 1, 1}}};
    layer.step(ones);
    TensorMap state = layer.kfac.state();
    state["w.input.average"] = Tensor({2, 2}, Doubles{a, 0, 0, 7 * a});
    state["w.error0.average"] = Tensor({3, 3}, Doubles{g, 0, 0, 0, g, 0, 0, 0, g});
    layer.kfac.load(state);
    return layer.step(ones);
  };
  for (const double c : {1.0, 8.0}) {
    CHECK_CLOSE(step_with(c, 0.25 / c), 0.4, 2. / 11, 0.4, 2. / 11, 0.4, 2. / 11);
  }
  Layer layer(1, 1, options);
  CHECK_CLOSE(layer.step({{{2}, {0}}}), 0);
  CHECK_EXACT(layer.kfac.inverses().at("w.inverses").to_vector<double>(), 0.2, 1);
}

TEST_CASE("both methods invert alike, and refuse a singular matrix") {
  using detail::kfac::damped_inverse;
  for (const Inversion method : {Inversion::cholesky, Inversion::eigen}) {
    CHECK_EXACT(damped_inverse(Doubles{2, 1, 1, 2}, 2, 1, method).value(),
                scaled({3, -1, -1, 3}, 0.125));
    CHECK_FALSE(damped_inverse(Doubles{1, 1, 1, 1}, 2, 0, method));
  }
}

TEST_CASE("a symmetric matrix packs into its lower triangle") {
  const Doubles matrix{1, 2, 3, 2, 4, 5, 3, 5, 6}, packed{1, 2, 3, 4, 5, 6};
  CHECK(detail::kfac::pack(matrix, 3) == packed);
  CHECK(detail::kfac::unpack(packed, 3) == matrix);
}

TEST_CASE("the clips bound a step's norm, and its effect") {
  // With identities for inverses, the unclipped result is the gradient.
  const auto clipped = [](KfacOptions options, const GivenUse& use, float rate) {
    options.delay = 9;
    Layer layer(1, 2, options);
    layer.adds_bias = true;
    layer.step({use});
    TensorMap inverses = layer.kfac.inverses();
    inverses["w.inverses"] = Tensor({10}, Doubles{1, 0, 0, 0, 1, 0, 0, 0, 1, 1});
    layer.kfac.load_inverses(inverses);
    Doubles result = layer.step({use}, rate);
    result.push_back(layer.b.grad().item());
    return result;
  };
  const KfacOptions by_norm{.kl_clip = KfacOptions::kOff, .step_clip = std::sqrt(1e-3)};
  CHECK_CLOSE(clipped(by_norm, {{30, 40}, {0.1F}}, 0.1F), 3 * std::sqrt(0.004),
              4 * std::sqrt(0.004), 0.1);
  CHECK_CLOSE(clipped(by_norm, {{3, 4}, {0.01F}}, 0.1F), 0.03, 0.04, 0.01);
  CHECK_CLOSE(clipped({.kl_clip = 1}, {{2, 2}, {1}}, 0.5F), scaled({2, 2, 1}, 2. / 3));
  CHECK_CLOSE(clipped({.learning_rate_factor = 7, .kl_clip = 1}, {{2, 2}, {1}}, 0.5F),
              scaled({2, 2, 1}, 2. / 3));
  CHECK_CLOSE(clipped({.kl_clip = 1}, {{2, 2}, {1}}, 0.1F), 2, 2, 1);
}

TEST_CASE("the bound on a step's effect is for each prediction") {
  KfacOptions options = plain_kfac();
  options.kl_clip = 0.25;
  Layer layer(1, 1, options);
  layer.backward(GivenUses(4, {{1}, {4}}));  // As one sample: A is 1, G is 4, and P is 1.
  layer.kfac.precondition(1, 1);
  CHECK_CLOSE(gradient_of(layer.w), 0.5);
  CHECK_FAILS(layer.kfac.precondition(1, 1), "the gradient of 'w' is already preconditioned");
}

TEST_CASE("a failed inversion throws, and leaves the earlier inverses at work") {
  KfacOptions options = plain_kfac();
  options.decay = 0;
  Layer layer(2, 2, options);
  const GivenUses singular{{{1, 1}, {1, 1}}};
  CHECK_FAILS(layer.step(singular), "kfac: a factor of 'w' cannot be inverted");
  CHECK_CLOSE(gradient_of(layer.w), 1, 1, 1, 1);
  const Doubles step = layer.step(two_uses);
  const TensorMap inverses = layer.kfac.inverses();
  CHECK_FAILS(layer.step(singular), "raise the damping");
  CHECK(layer.kfac.inverses().at("w.inverses") == inverses.at("w.inverses"));
  CHECK_CLOSE(gradient_of(layer.w), 0, 0, 0.5, 0);
  CHECK(layer.step(two_uses) == step);
}

TEST_CASE("statistics that are not finite reach neither the averages nor the weights") {
  std::string log;
  Layer layer(2, 2, plain_kfac(1, 1),
              {.log = {[&](LogLevel, std::string_view line) { log += line; }}});
  Optimizer optimizer(layer.executor, layer.parameters, Sgd{1});
  for (int round = 0; round < 2; ++round) {
    const TensorMap before = layer.kfac.state();
    layer.step({{{1, kInfinity}, {1, 1}}, two_uses[0]});
    CHECK_FAILS(optimizer.step(), "the gradient of 'w' is not finite");
    CHECK(layer.w.value() == Tensor({2, 2}));
    for (const char* key : {"w.input.average", "w.error0.average", "w.inverses"}) {
      INFO(std::string(key));
      if (round == 0) {
        CHECK_FALSE(layer.kfac.state().contains(key));
      } else {
        CHECK(layer.kfac.state().at(key) == before.at(key));
      }
    }
    CHECK_CLOSE(layer.step(two_uses), Layer(2, 2, plain_kfac(1, 1)).step(two_uses));
  }
  CHECK(log.find("left out statistics of 'w'") != std::string::npos);
}

TEST_CASE("what is excluded, frozen or discarded takes no part") {
  KfacOptions options = plain_kfac(1, 2);
  const Doubles without_bias = Layer(2, 2, options).step(two_uses);
  options.excluded = {"b"};
  Layer layer(2, 2, options);
  layer.adds_bias = true;
  layer.backward(random_uses(3, 2, 2));  // `step` zeroes its gradient.
  CHECK_CLOSE(layer.step(two_uses), without_bias);
  CHECK_CLOSE(gradient_of(layer.b), 2, 1);

  Layer frozen_bias(2, 2, plain_kfac(1, 2));
  frozen_bias.adds_bias = true;
  frozen_bias.b.set_requires_grad(false);
  CHECK_CLOSE(frozen_bias.step(two_uses), without_bias);

  layer.w.set_requires_grad(false);
  const Doubles average = average_of(layer.kfac, "w.input");
  CHECK_CLOSE(layer.step(random_uses(3, 2, 2)), 0, 0, 0, 0);
  CHECK(average_of(layer.kfac, "w.input") == average);

  options.excluded = {"w"};
  CHECK_CLOSE(Layer(2, 2, options).step(two_uses), 2, 2, 1, 2);
}

TEST_CASE("bad options and arguments are refused by name") {
  CHECK_FAILS(Layer(2, 2, {.decay = 1}), "kfac: decay is 1, but must be at least 0 and below 1");
  CHECK_FAILS(Layer(2, 2, {.gates = {{"w", 3}}}), "'w' [2, 2] is not a matrix with 3 equal runs");
  CHECK_FAILS(Layer(2, 2, {.excluded = {"v"}}), "no parameter 'v'");
  CHECK_FAILS(Layer(2, 2, {.input_damping = {-1}}), "input_damping is -1");
  CHECK_FAILS(Layer(2, 2, {.error_damping = {0.1, 1}}), "error_damping is 0.1 to 1");
  CHECK_FAILS(Layer(2, 2, {.error_damping = {1, 0.01}, .damping_steps = 3}), "damping_steps is 3");
  CHECK_FAILS(Layer(2, 2, {.interval_steps = 0}), "interval_steps is 0");
  CHECK_FAILS(Layer(2, 2, {.kl_clip = kNaN}), "kl_clip is nan");
  CHECK_FAILS(Layer(2, 2, {}).kfac.precondition(0, 1), "cannot have 0 samples");
  CHECK_FAILS(Layer(2, 2, {.estimator = KfacOptions::Estimator::reduce}).step(two_uses),
              "needs Graph::begin_sample");
}

}  // namespace
}  // namespace copse
