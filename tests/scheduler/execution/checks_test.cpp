#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("checking names the first op and sample that made a NaN or an infinity") {
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy, .check_finite = true});
    Graph graph(executor);
    const auto record = [&](std::uint32_t sample, float value) {
      graph.begin_sample(sample);
      return tanh(log(graph.input({1, value}) * 2));
    };
    const std::vector results{record(10, 1), record(20, -1), record(30, 3), record(40, 0)};
    CHECK_FAILS(graph.evaluate(results), "log: its result holds NaN in sample 20");
    CHECK_FAILS(results[3].value(), "log: its result holds an infinity in sample 40");
    CHECK(results[2].value()[1] == doctest::Approx(std::tanh(std::log(6))));
  }
}

TEST_CASE("checking names the op whose gradient overflows") {
  Executor executor({.check_finite = true});
  Graph graph(executor);
  const Parameter tiny("tiny", {{1}, {1e-30F}});
  graph.begin_sample(7);
  CHECK_FAILS((log(graph.parameter(tiny)) * 1e20F).backward(),
              "log: its gradient holds an infinity in sample 7");
}

TEST_CASE("impossible options are refused") {
  CHECK_FAILS(Executor({.threads = -1}), "-1 is not a number of threads");
  CHECK_FAILS(Executor({.device = DeviceKind::cuda, .cuda = {.ordinal = 1000}}), "no CUDA device");
  CHECK(Executor({.threads = 100'000}).options().threads == 16);  // This program's own limit.
}

TEST_CASE("messages go to the host's sink, from the chosen level up") {
  for (const LogLevel level : {LogLevel::debug, LogLevel::info, LogLevel::warning}) {
    std::vector<std::string> lines;
    const auto sink = [&](LogLevel /*level*/, std::string_view line) { lines.emplace_back(line); };
    Executor executor({.threads = 1, .log = {sink, level}});
    Graph graph(executor);
    tanh(graph.input({1})).value();
    REQUIRE(std::ssize(lines) == 2 - static_cast<int>(level));
    if (level == LogLevel::debug) CHECK(lines.back().starts_with("ran 2 operations as 1 kernels"));
  }
}

}  // namespace copse
