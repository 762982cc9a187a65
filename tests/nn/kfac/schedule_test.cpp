#include "nn/kfac/schedule.h"

#include "tests/nn/kfac/layer.h"

namespace copse {
namespace {

/// The steps, of the first 14, at which the inverses change.
std::vector<int> changes(const KfacOptions& options) {
  Layer layer(2, 2, options);
  std::vector<int> steps;
  Tensor last;
  for (int step = 0; step < 14; ++step) {
    layer.backward(random_uses(3, 2, 2, 6 * step));
    const Doubles plain = gradient_of(layer.w);
    layer.kfac.precondition(3, 1);
    CAPTURE(step);
    if (step < options.delay) {
      CHECK(gradient_of(layer.w) == plain);
    } else {
      CHECK(gradient_of(layer.w) != plain);
    }
    layer.w.zero_grad();
    const Tensor now = layer.kfac.inverses()["w.inverses"];
    if (!same_bits(now, std::exchange(last, now))) steps.push_back(step);
  }
  return steps;
}

TEST_CASE("the first observation starts the moving average") {
  KfacOptions options = plain_kfac(1, 1);
  options.decay = 0.75;
  Layer layer(1, 1, options);
  Doubles averages;
  for (const GivenUses& uses : {GivenUses{{{2}, {1}}}, {{{4}, {1}}, {{0}, {1}}}, {{{1}, {1}}}}) {
    layer.step(uses);
    averages.push_back(average_of(layer.kfac, "w.input")[0]);
  }
  CHECK_EXACT(averages, 4, 5, 4);
}

TEST_CASE("damping falls before its first use") {
  KfacOptions options = plain_kfac(0, 3);
  options.input_damping = {0.1, 0.001};
  options.damping_steps = 100;
  Layer layer(1, 1, options);
  for (const double damping : {0.09604, 0.0922384}) {
    layer.step({{{1}, {1}}});
    CHECK_EXACT(layer.kfac.inverses().at("w.inverses").to_vector<double>(), 1 / (1 + damping),
                0.25);
  }
}

TEST_CASE("inverses change only at multiples of both intervals, and serve in between") {
  KfacOptions options = plain_kfac(1, 1);
  options.first_interval = options.last_interval = 3;
  options.compute_interval = 2;
  CHECK(changes(options) == std::vector{0, 6, 12});

  options = plain_kfac(1, 1);
  options.last_interval = 4;
  options.interval_steps = 6;
  CHECK(changes(options) == std::vector{0, 1, 2, 8, 12});
  for (Index step = 0; const Index interval : {1, 1, 2, 2, 3, 3, 4, 4}) {
    CHECK(detail::kfac::interval_at(options, step++) == interval);
  }
  options.delay = 3;
  CHECK(changes(options) == std::vector{3, 4, 5, 11});
}

TEST_CASE("a delayed inversion gives the same bits, later") {
  KfacOptions options = plain_kfac(1, 1);
  Layer prompt(5, 4, options);
  options.delay = 2;
  Layer late(5, 4, options);
  std::vector<Tensor> inverses;
  for (int step = 0; step < 6; ++step) {
    for (Layer* layer : {&prompt, &late}) layer->step(random_uses(3, 5, 4, 6 * step));
    inverses.push_back(prompt.kfac.inverses().at("w.inverses"));
    if (step >= 2) CHECK(same_bits(late.kfac.inverses().at("w.inverses"), inverses[step - 2]));
  }
}

TEST_CASE("until it has inverses, it does not wait for the interval") {
  KfacOptions options = plain_kfac(1, 1);
  options.first_interval = options.last_interval = 10;
  Layer layer(1, 1, options);
  layer.kfac.precondition(1, 1);
  layer.step({{{kNaN}, {1}}});
  CHECK_CLOSE(layer.step({{{1}, {1}}}), 0.25);
}

}  // namespace
}  // namespace copse
