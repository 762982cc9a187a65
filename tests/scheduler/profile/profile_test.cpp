#include <chrono>
#include <set>
#include <sstream>
#include <thread>

#include <fmt/format.h>

#include "scheduler/profile/labels.h"
#include "scheduler/profile/trace_log.h"
#include "tests/scheduler/profile/estimates.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"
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
  CHECK(flops_of(profile.backward.ops) == Flops{{"linear", 28}});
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

namespace {

Profile profile_forest(Index width, ExecutorOptions options = {.threads = 1}) {
  const TestModel model(width);
  Executor executor(std::move(options));
  Graph graph(executor);
  model.loss(graph, random_forest(32, TestModel::kWords)).backward();
  Optimizer(executor, model.parameters, Sgd{}).step();
  return executor.profile();
}

double total_share(const Profile& profile) {
  double total = 0;
  for (const auto& part : detail::kShareLabels) total += profile.shares.*part.share;
  return total;
}

}  // namespace

TEST_CASE("the shares add up, and their estimate is the same in every run and at every level") {
  const Profile profile = profile_forest(64);
  CHECK(total_share(profile) == doctest::Approx(1));
  CHECK(profile.efficiency == profile.shares.necessary);
  CHECK(profile.shares.updates > 0);
  CHECK(profile.share_of_peak > 0);
  const Profile traced = profile_forest(64, {.threads = 1, .profiling = Profiling::trace});
  CHECK(traced.estimated_seconds == profile.estimated_seconds);
  CHECK(estimated_efficiency(traced) == doctest::Approx(estimated_efficiency(profile)));
  CHECK(total_share(Executor().profile()) == 0);
}

TEST_CASE("a narrow model is bound by the front end, and scores under a half") {
  const Profile profile = profile_forest(4);
  CHECK(profile.bound == TimeBound::front_end);
  CHECK(estimated_efficiency(profile) < 0.2);
  CHECK(std::ranges::count(profile.findings, Finding::Cause::overhead, &Finding::cause) == 1);
}

// These bounds hold however the clock falls.
TEST_CASE("time in the caller's own code lowers the score") {
  Executor executor({.threads = 1});
  Graph graph(executor);
  const Parameter weight("w", Tensor({128, 128}));
  Expr y = graph.constant(random_tensor({256, 128}, 0));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  for (int i = 0; i < 4; ++i) y = linear(y, weight);
  y.value();
  const Profile profile = executor.profile();
  const double executing = profile.seconds.execute / profile.seconds.total();
  CHECK(estimated_efficiency(profile) > 0.7);
  CHECK(profile.efficiency <= executing * (1 + 1e-9));
  CHECK(total_share(profile) == doctest::Approx(1));
  const bool is_reported = profile.bound == TimeBound::front_end && !profile.findings.empty();
  CHECK_MESSAGE(is_reported >= (executing < 0.3), profile);
}

TEST_CASE("a run that needs one of two threads is measured against one") {
  Executor executor({.threads = 2, .profiling = Profiling::trace});
  Graph graph(executor);
  exp(graph.full({1000}, 1)).value();
  const Profile profile = executor.profile();
  CHECK(profile.threads_used == 1);
  CHECK(profile.shares.idle_threads == 0);
  REQUIRE(profile.kernels == 1);
  CHECK(profile.utilisation == doctest::Approx(1));
}

TEST_CASE("ops are named as they were written, within cells and traced cells too") {
  const Parameter weight("w", Tensor({4, 4}));
  const auto model = [&](Expr x) { return tan(silu(linear(x, weight))) * x; };
  const Traced<1> traced(model);
  for (const Shape& shape : {Shape{4}, Shape{3, 4}}) {
    for (const bool is_traced : {false, true}) {
      Executor executor;
      Graph graph(executor);
      std::vector<Expr> results;
      for (Index i = 0; i < 3; ++i) {
        const Expr x = graph.constant(random_tensor(shape, i));
        results.push_back(is_traced ? traced(x) : model(x));
      }
      sum(sum(results)).backward();
      const Profile profile = executor.profile();
      INFO(profile);
      std::set<std::string> names;
      for (const PartProfile& op : profile.ops) names.insert(op.name);
      names.erase("backward");
      CHECK(names == std::set<std::string>{"linear", "mul", "silu", "sum", "tan"});
      CHECK(profile_of(executor, "tan").nodes == 3 * 3 * shape.size() / 4);
    }
  }
}

TEST_CASE("a profile comes back from its JSON, and what is no profile is refused") {
  const std::string json = to_json(profile_forest(4));
  CHECK(to_json(profile_from_json(json)) == json);
  CHECK(to_json(profile_from_json("\xEF\xBB\xBF" + json + "\r\n")) == json);
  const Profile old = profile_from_json(R"({"efficiency": 0.5, "findings": [{"cause": "reads"}]})");
  CHECK(old.findings.at(0).cause == Finding::Cause::reads);
  CHECK_FAILS(profile_from_json(json.substr(0, 100)), "profile_from_json: this is not JSON");
  CHECK_FAILS(profile_from_json("[]"), "it has no 'efficiency'");
  CHECK_FAILS(profile_from_json(R"({"efficiency": "high"})"), "'efficiency' must be a number");
  CHECK_FAILS(profile_from_json(R"({"efficiency": 1, "rows": -1})"), "'rows' must be a count");
  CHECK_FAILS(profile_from_json(R"({"efficiency": 1, "bound": 2})"), "'bound' must be one that");
  CHECK_FAILS(profile_from_json(R"({"efficiency": 1, "rows_histogram": []})"), "for each bin");
}

TEST_CASE("a comparison shows the counts side by side, and the findings that came and went") {
  const Profile before = profile_forest(64, {.threads = 1, .policy = Policy::none});
  const Profile after = profile_forest(64);
  const std::string text = compare_profiles(before, after);
  INFO(text);
  CHECK(text.find(fmt::format("{:<26}{:>12}{:>12}", "steps", before.kernels, after.kernels)) !=
        std::string::npos);
  CHECK(text.find("gone        Policy::none") != std::string::npos);
  CHECK(compare_profiles(after, before).find("new         Policy::none") != std::string::npos);
}

TEST_CASE("pictures need a trace, and with profiling off nothing is counted") {
  Executor executor({.profiling = Profiling::off});
  tanh(Graph(executor).input({1})).value();
  CHECK(executor.profile().evaluations == 0);
  CHECK_FAILS(to_dot(Executor().profile()),
              "to_dot: it needs a profile from an executor with Profiling::trace");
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
