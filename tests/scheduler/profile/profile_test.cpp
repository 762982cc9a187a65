#include <chrono>
#include <sstream>
#include <thread>

#include "scheduler/profile/trace_log.h"
#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("the profile counts operations, arithmetic and copies") {
  Executor executor;
  Graph graph(executor);
  const Parameter weight("weight", Tensor({5, 3}));
  std::vector<Expr> rows;
  for (const Index row : {4, 0, 4, 1}) rows.push_back(linear(graph.lookup(weight, row), weight));
  cat(rows).value();

  const Profile profile = executor.profile();
  CHECK(profile.evaluations == 1);
  CHECK(profile.recorded_ops == 9);
  CHECK(profile.repeated_ops == 1);  // A lookup is a view, with nothing to repeat.
  CHECK(profile.kernels == 2);
  CHECK(profile.flops == 3 * 2 * 5 * 3);
  CHECK(profile.gathers == 1);
  CHECK(profile.bytes_copied == 4 * 5 * sizeof(float));
  executor.reset_profile();
  CHECK(executor.profile().kernels == 0);
}

TEST_CASE("the profile names what ran alone, and why") {
  Executor executor;
  Graph graph(executor);
  const std::vector outputs{exp(graph.input({1, 2})), exp(graph.input({1, 2, 3})),
                            tanh(tanh(graph.input({1}))), tanh(graph.input({2}))};
  graph.evaluate(outputs);
  CHECK(profile_of(executor, "exp").alone_unmatched == 2);
  CHECK(profile_of(executor, "tanh").alone_out_of_step == 1);

  std::ostringstream report;
  report << executor.profile();
  CHECK(report.str().find("2 unmatched") != std::string::npos);
  CHECK(report.str().find("1 out of step") != std::string::npos);
}

TEST_CASE("the profile keeps forward and backward apart, by op and by scope") {
  Executor executor({.threads = 1, .profiling = Profiling::trace});
  const Parameter first("first", Tensor({4, 3}));
  const Parameter second("second", Tensor({2, 4}));
  for (int batch = 0; batch < 2; ++batch) {
    Graph graph(executor);
    std::vector<Expr> losses;
    for (Index sample = 0; sample < 5; ++sample) {
      const Scope model(graph, "model");
      const Expr h = linear(graph.constant(random_tensor({3}, sample)), first);
      const Scope head(graph, "head");
      losses.push_back(cross_entropy(linear(h, second), 0));
    }
    sum(losses).backward();
  }
  const Profile profile = executor.profile();
  const auto flops_of = [](const std::vector<PartProfile>& parts) {
    std::map<std::string, double> flops;
    for (const PartProfile& part : parts) {
      if (part.flops > 0) flops[part.name] = part.flops / (2 * 2 * 5);  // Multiply-adds per sample.
    }
    return flops;
  };
  using Flops = std::map<std::string, double>;
  CHECK(flops_of(profile.forward.scopes) == Flops{{"model", 12}, {"model/head", 8}});
  CHECK(flops_of(profile.backward.scopes) == Flops{{"model", 12}, {"model/head", 16}});
  CHECK(flops_of(profile.forward.ops) == Flops{{"linear", 20}});
  CHECK(flops_of(profile.backward.ops) ==
        Flops{{"accumulate_outer", 20}, {"linear_transposed", 8}});
  CHECK(profile.forward.matmul_kernels == 2 * 2);
  CHECK(profile.backward.matmul_kernels == 2 * 3);
  CHECK(profile.kernels == profile.forward.kernels + profile.backward.kernels);
  CHECK(profile.forward.rows_histogram[0] == 2);      // The sum of the losses.
  CHECK(profile.forward.rows_histogram[2] == 2 * 3);  // Five rows.
  CHECK(profile.forward.bytes_gathered == 2 * (5 * 3 + 5) * sizeof(float));

  double by_op = 0;
  for (const PartProfile& op : profile.ops) by_op += op.seconds;
  CHECK(by_op == doctest::Approx(profile.kernel_seconds).scale(0));
  CHECK(profile.critical_path_seconds > 0);
  CHECK(profile.critical_path_seconds < profile.kernel_seconds);
  CHECK(profile.kernel_seconds < profile.seconds.execute);
  CHECK(profile.forward.utilisation > 0);
  CHECK(profile.forward.utilisation <= 1);
}

// These bounds follow from the order of events, however slow the machine is.
TEST_CASE("record, plan and execute times add up to the wall time") {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::duration<double> kPause(0.002);
  Clock::time_point last_kernel;
  Executor executor({.threads = 1, .on_step = [&](const StepEvent&) {
                       std::this_thread::sleep_for(kPause);
                       last_kernel = Clock::now();
                     }});
  Graph graph(executor);
  const Clock::time_point before = Clock::now();
  Expr x = graph.input({1});
  const Clock::time_point first_op = Clock::now();
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(kPause);
    (x = tanh(x)).value();
  }
  const Clock::time_point after = Clock::now();

  const Profile::Seconds seconds = executor.profile().seconds;
  CHECK(seconds.total() >= std::chrono::duration<double>(last_kernel - first_op).count());
  CHECK(seconds.total() <= std::chrono::duration<double>(after - before).count());
  CHECK(seconds.record >= 3 * kPause.count());
  CHECK(seconds.plan > 0);
  CHECK(seconds.execute >= 6 * kPause.count());
}

TEST_CASE("pictures need a trace, and with profiling off nothing is counted") {
  Executor executor({.profiling = Profiling::off});
  tanh(Graph(executor).input({1})).value();
  CHECK(executor.profile().evaluations == 0);
  CHECK_FAILS(to_html(Executor().profile()),
              "to_html: it needs a profile from an executor with Profiling::trace");
  CHECK_FAILS(to_dot(Profile()), "to_dot: it needs");
  CHECK_FAILS(to_chrome_trace(Profile()), "to_chrome_trace: it needs");
}

TEST_CASE("a plan can be printed without running it") {
  Executor executor;
  Graph graph(executor);
  const Parameter weight("w", Tensor({4, 4}));
  std::vector<Expr> outputs;
  for (const Index row : {3, 1}) {
    const auto [gate, update] = split<2>(linear(graph.lookup(weight, row), weight));
    outputs.push_back(sigmoid(gate) * update);
  }
  CHECK(graph.explain(outputs) ==
        "step 0: 2 rows, before 1\n"
        "  %1 = linear(w, gather(4))  width 4, kept\n"
        "step 1: 2 rows\n"
        "  %2 = sigmoid(%1[0:2, 0:2])  width 2, scratch\n"
        "  %3 = mul(%2, %1[0:2, 2:4])  width 2, kept\n");
  CHECK(executor.profile().kernels == 0);
}

TEST_CASE("the spans of a thread do not overlap, though its graphs take turns") {
  Executor executor({.threads = 1, .profiling = Profiling::trace});
  std::array graphs{Graph(executor), Graph(executor)};
  for (int turn = 0; turn < 3; ++turn) {
    const std::array results{tanh(graphs[0].input({1})), tanh(graphs[1].input({2}))};
    for (const Expr result : results) result.value();
  }
  const Profile profile = executor.profile();
  const auto& spans = profile.trace->spans;
  REQUIRE(spans.size() == 3 * 2 * 3);
  for (std::size_t i = 1; i < spans.size(); ++i) CHECK(spans[i - 1].end <= spans[i].begin);
}

}  // namespace copse
