#include <doctest/doctest.h>

#include <copse/copse.h>

#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail {
namespace {

/// Writes down all that it is told about a parameter.
struct Diary final : BackwardObserver {
  Diary(const Parameter& observed, bool with_uses)
      : parameter(observed), takes_uses(with_uses), observation(state_of(observed), *this) {}

  bool wants_uses() const override { return takes_uses; }
  void on_uses(const UseReport& report) override { reports.push_back(report); }
  void on_gradient_ready() override { when_ready.push_back(parameter.grad()); }
  void on_gradient_reset() override { ++resets; }

  Parameter parameter;
  bool takes_uses;
  std::vector<UseReport> reports;
  std::vector<Tensor> when_ready;
  int resets = 0;
  Observation observation;
};

struct Observed {
  /// Two samples that use the weight alike. Returns how many nodes were repeats.
  Index backward() {
    executor.reset_profile();
    Graph graph(executor);
    const Expr x = graph.input({1, 2});
    std::vector<Expr> losses;
    for (const std::uint32_t sample : {0, 1}) {
      graph.begin_sample(sample);
      losses.push_back(sum(linear(x, weight)));
    }
    sum(losses).backward();
    return executor.profile().repeated_ops;
  }

  Executor executor;
  Parameter weight{"weight", Tensor({1, 2}, {3.0F, 4.0F})};
};

}  // namespace

TEST_CASE_FIXTURE(Observed, "an observer hears once that a gradient is whole, and of each reset") {
  const Diary diary(weight, false);
  Graph graph(executor);
  // Three accumulations: of a product, of a row, and of the whole parameter.
  const Expr whole = graph.parameter(weight);
  (sum(linear(graph.lookup(weight, 0), weight)) + sum(whole)).backward();
  CHECK(diary.when_ready == std::vector{Tensor({1, 2}, {7.0F, 9.0F})});
  CHECK(diary.reports.empty());

  whole.zero_grad();
  weight.zero_grad();
  CHECK(diary.resets == 2);
}

TEST_CASE_FIXTURE(Observed, "observers that want uses get each one, and only while they observe") {
  const Index repeats = backward();
  REQUIRE(repeats > 0);
  {
    const Diary one(weight, true), other(weight, true);
    CHECK(backward() == 0);
    for (const Diary* diary : {&one, &other}) {
      REQUIRE(diary->reports.size() == 1);
      const UseReport& report = diary->reports.front();
      CHECK(report.has_samples);
      CHECK_FALSE(report.used_otherwise);
      REQUIRE(report.uses.size() == 1);
      CHECK(report.uses[0].samples == std::vector{0U, 1U});
      CHECK(report.uses[0].vectors == std::vector<float>{1, 1, 2, 1, 1, 2});
    }
  }
  CHECK(backward() == repeats);
}

}  // namespace copse::detail
