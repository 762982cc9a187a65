// What the findings say, and when there are none. cures_test.cpp tries their cures.

#include <doctest/doctest.h>

#include "tests/scheduler/profile/estimates.h"
#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

using Cause = Finding::Cause;
constexpr Index kBatch = 64, kWidth = 150;

struct Lab {
  Expr x(Graph& graph, Index sample, Index size = kWidth) const {
    return graph.constant(random_tensor({size}, sample));
  }

  /// Of training on the sum of what `record` returns for each sample.
  static std::vector<Finding> findings(const std::function<Expr(Graph&, Index)>& record,
                                       Policy policy = Policy::automatic, Index samples = kBatch) {
    Executor executor({.threads = 1, .policy = policy});
    Graph graph(executor);
    std::vector<Expr> losses;
    for (Index sample = 0; sample < samples; ++sample) losses.push_back(sum(record(graph, sample)));
    sum(losses).backward();
    return advice_in(executor.profile());
  }

  ParameterSet parameters;
  Linear layer{parameters, "layer", kWidth, kWidth};
};

void check_only(const std::vector<Finding>& findings, Cause cause, const std::string& place,
                const std::string& explanation, const std::string& suggestion) {
  REQUIRE(findings.size() == 1);
  const Finding& finding = findings.front();
  CHECK(finding.cause == cause);
  CHECK(finding.cost > 0.3);
  CHECK(finding.place == place);
  CHECK_MESSAGE(finding.explanation.find(explanation) != std::string::npos, finding.explanation);
  CHECK_MESSAGE(finding.suggestion.find(suggestion) != std::string::npos, finding.suggestion);
}

}  // namespace

TEST_CASE_FIXTURE(Lab, "shapes that differ between samples are named") {
  const auto with_sizes = [&](Index spread) {
    return findings([&](Graph& graph, Index sample) {
      const Scope outer(graph, "encoder");
      const Scope inner(graph, "pool");
      return sum(softmax(tanh(with_grad(x(graph, sample, kWidth + sample % spread)))));
    });
  };
  const std::vector<Finding> found = with_sizes(kBatch);
  check_only(found, Cause::shapes, "encoder/pool", "takes [150] against [151], among 64 shapes",
             "rows of a matrix");
  CHECK(
      findings([&](Graph& graph, Index sample) {
        return softmax(tanh(with_grad(graph.constant(random_tensor({kWidth + sample, 1}, 0)))), 0);
      }).empty());
}

TEST_CASE_FIXTURE(Lab, "two shapes are enough to blame if they are of different samples") {
  const auto record = [&](Graph& graph, Index sample) {
    graph.begin_sample(static_cast<std::uint32_t>(sample));
    return tanh(with_grad(x(graph, 0, kWidth + sample)));
  };
  CHECK(findings(record, Policy::automatic, 2).front().cause == Cause::shapes);
}

TEST_CASE_FIXTURE(Lab, "a different weight per sample is named") {
  std::vector<Linear> own;
  for (Index i = 0; i < kBatch; ++i) {
    own.emplace_back(parameters, "user" + std::to_string(i), kWidth, kWidth);
  }
  check_only(findings([&](Graph& graph, Index i) { return tanh(own[i](x(graph, i))); }),
             Cause::weights, "",
             "linear uses 'user0.weight' against 'user1.weight', among 64 weights",
             "share one weight");
  CHECK(findings([&](Graph& graph, Index i) { return tanh(layer(x(graph, i))); }).empty());
}

TEST_CASE_FIXTURE(Lab, "a read that forces rounds is named by its line") {
  int line = 0;
  const auto branch = [&](Graph& graph, Index sample) {
    const Expr h = tanh(layer(x(graph, sample)));
    line = __LINE__ + 1;
    return sum(h).item() > 0 ? h : -h;
  };
  const std::vector<Finding> found = findings(branch);
  check_only(found, Cause::reads, "diagnosis_test.cpp:" + std::to_string(line), "forced 64 rounds",
             "for_each_sample");

  Executor executor({.threads = 1});
  Graph graph(executor);
  for_each_sample(graph, kBatch, [&](Index sample) { branch(graph, sample); });
  CHECK(advice_in(executor.profile()).empty());
}

TEST_CASE_FIXTURE(Lab, "a backward pass per sample is named") {
  const auto record = [&](Graph& graph, Index sample) {
    const Expr h = tanh(layer(x(graph, sample)));
    sum(h).backward({"model.cpp", 7});
    return detach(h);
  };
  check_only(findings(record), Cause::reads, "model.cpp:7", "forced 64 rounds",
             "call backward once");
}

TEST_CASE_FIXTURE(Lab, "heads that every marked sample uses are not weights per sample") {
  std::vector<Linear> heads;
  for (int i = 0; i < 8; ++i) {
    heads.emplace_back(parameters, "head" + std::to_string(i), kWidth, kWidth);
  }
  const auto record = [&](Graph& graph, Index sample) {
    graph.begin_sample(static_cast<std::uint32_t>(sample));
    std::vector<Expr> outputs;
    for (const Linear& head : heads) outputs.push_back(head(x(graph, sample)));
    return sum(outputs);
  };
  check_only(findings(record, Policy::automatic, 2), Cause::serial, "", "", "more samples");
}

TEST_CASE_FIXTURE(Lab, "a serial chain is named, and the gates of its cell are not") {
  const GruCell cell(parameters, "cell", kWidth, kWidth);
  const auto chain = [&](Graph& graph, Index sample) {
    const Scope scope(graph, "chain");
    Expr h = x(graph, sample);
    for (int step = 0; step < 30; ++step) h = cell(h, h);
    return h;
  };
  check_only(findings(chain, Policy::automatic, 1), Cause::serial, "chain", "Few nodes were ready",
             "more samples");
  CHECK(findings(chain).empty());
}

TEST_CASE_FIXTURE(Lab, "a narrow window is named") {
  const auto loop = [&](Index window) {
    return findings(
        [&](Graph& graph, Index) {
          const auto body = [&](Index i, Expr) { return tanh(layer(x(graph, i))); };
          std::vector<Expr> all;
          while_loop([](Index i, Expr) { return i < 100; },
                     [&](Index i, Expr h) { return all.emplace_back(body(i, h)); }, x(graph, 0),
                     {window});
          return sum(all);
        },
        Policy::automatic, 1);
  };
  check_only(loop(1), Cause::window, "", "parallel_iterations", "Raise parallel_iterations");
  CHECK(loop(LoopOptions::kUnlimited).empty());
}

TEST_CASE_FIXTURE(Lab, "a poor policy is named") {
  const auto record = [&](Graph& graph, Index sample) { return tanh(layer(x(graph, sample))); };
  check_only(findings(record, Policy::none), Cause::policy, "", "Policy::none",
             "Policy::automatic");
}

TEST_CASE("a well batched tree model draws no complaint") {
  const TestModel model(kWidth);
  const auto forest = random_forest(kBatch, 100);
  Executor executor({.threads = 1});
  Graph graph(executor);
  std::vector<Expr> losses;
  for (const TestTree& tree : forest) {
    graph.begin_sample(static_cast<std::uint32_t>(losses.size()));
    for (const Expr logits : model.logits(graph, tree)) losses.push_back(cross_entropy(logits, 0));
  }
  sum(losses).backward();
  CHECK(advice_in(executor.profile()).empty());
  CHECK(estimated_efficiency(executor.profile()) > 0.6);
  CHECK(executor.profile().bound == TimeBound::arithmetic);
}

namespace {

/// The finding with that cause, for inference on what `record` returns for each sample.
std::optional<Finding> finding_of(Cause cause, Index samples,
                                  const std::function<Expr(Graph&, Index)>& record) {
  Executor executor({.threads = 1});
  Graph graph(executor);
  std::vector<Expr> results;
  for (Index sample = 0; sample < samples; ++sample) results.push_back(record(graph, sample));
  graph.infer(results);
  const Profile profile = executor.profile();
  const auto found = std::ranges::find(profile.findings, cause, &Finding::cause);
  return found == profile.findings.end() ? std::nullopt : std::optional(*found);
}

void check_says(const std::optional<Finding>& finding, const std::string& text) {
  const std::string explanation = finding ? finding->explanation : "there is no finding";
  CHECK_MESSAGE(explanation.find(text) != std::string::npos, explanation);
}

}  // namespace

TEST_CASE_FIXTURE(Lab, "overhead names the scopes and the ops that were recorded most") {
  const auto finding = finding_of(Cause::overhead, 5, [&](Graph& graph, Index sample) {
    Expr h = exp(x(graph, sample, 2));
    const Scope scope(graph, "gates");
    for (int i = 0; i < 4; ++i) h = silu(h);
    return h;
  });
  check_says(finding, "50 ops in 1 evaluation. The ops recorded most are silu (80%), exp (10%)");
  check_says(finding, "The scopes are gates (80%), no scope (20%).");
}

TEST_CASE_FIXTURE(Lab, "a matrix is not suggested for the nodes of trees") {
  const TestModel model(4);
  const auto forest = random_forest(kBatch, 1000);
  const auto finding = finding_of(Cause::overhead, kBatch, [&](Graph& graph, Index i) {
    return sum(model.logits(graph, forest[i]));
  });
  check_says(finding, "Recording and planning");
  CHECK(finding.value_or(Finding{.speedup = 2}).speedup == 1);
}

TEST_CASE_FIXTURE(Lab, "ops that formed no cell are named with the reason") {
  const auto with = [&](const std::function<Expr(Expr, Index)>& activate) {
    return finding_of(Cause::cells, 512, [&](Graph& graph, Index sample) {
      return activate(x(graph, sample, 4), sample);
    });
  };
  check_says(with([](Expr y, Index) { return exp(tanh(softplus(sigmoid(y)))); }),
             "from sigmoid on formed no cell, since no cell can hold the softplus among them");
  CHECK_FALSE(with([](Expr y, Index) { return exp(tanh(silu(sigmoid(y)))); }));
  check_says(with([](Expr y, Index) {
               const auto body = [](Index, Expr h) { return exp(tanh(silu(sigmoid(h)))); };
               return while_loop([](Index i, Expr) { return i < 2; }, body, y, {1});
             }),
             "a loop has a finite parallel_iterations");
  check_says(with([](Expr y, Index sample) {
               y = exp(tanh(sigmoid(abs(y))));
               for (int bit = 0; bit < 6; ++bit) y = (sample >> bit) % 2 == 0 ? sin(y) : cos(y);
               return y;
             }),
             "the ops differ too much");
}

TEST_CASE_FIXTURE(Lab, "work on all of a table is needless only if few of its rows are read") {
  const Parameter table("table", Tensor({4096, 64}));
  const auto transposed = [&](Graph& graph, Index i) {
    const Scope scope(graph, "embed");
    return index_select(t(graph.parameter(table)), 1, graph.indices({i}));
  };
  check_says(finding_of(Cause::table, 8, transposed),
             "only some rows of 'table' [4096, 64], but t in embed works on all of it");
  const auto penalty = [&](Graph& graph) { return squared_frobenius(graph.parameter(table)); };
  check_says(
      finding_of(Cause::table, 8,
                 [&](Graph& graph, Index i) { return graph.lookup(table, i) + penalty(graph); }),
      "squared_frobenius works on all of it");
  CHECK_FALSE(finding_of(Cause::table, 8, [&](Graph& graph, Index) { return penalty(graph); }));
  CHECK_FALSE(finding_of(Cause::table, 8, [&](Graph& graph, Index i) {
    return linear(graph.lookup(table, i), table);
  }));
}

TEST_CASE("a table's dense gradient is needless when the forward pass ran in an earlier round") {
  const Parameter table("table", Tensor({4096, 64}));
  const auto needless_going_back = [&](const auto& model) {
    Executor executor({.threads = 1});
    Graph graph(executor);
    const Expr loss = sum(model(graph, graph.parameter(table) * 2));
    loss.value();
    executor.reset_profile();
    loss.backward();
    return executor.profile().shares.needless;
  };
  CHECK(needless_going_back([](Graph& graph, Expr scaled) {
          return index_select(scaled, 0, graph.indices({1, 2}));
        }) > 0.25);
  CHECK(needless_going_back([](Graph& /*graph*/, Expr scaled) { return scaled; }) == 0);
}

TEST_CASE_FIXTURE(Lab, "a batch that is run again whole is not taken for repeated work") {
  Executor executor({.threads = 1, .reuse_plans = false});
  const auto run = [&] {
    Graph graph(executor);
    layer(layer(x(graph, 0))).value();
    return executor.profile();
  };
  const Profile first = run();
  for (int i = 0; i < 8; ++i) run();
  CHECK(run().shares.needless == 0);
  CHECK(estimated_efficiency(run()) == doctest::Approx(estimated_efficiency(first)));
}

TEST_CASE_FIXTURE(Lab, "values that a backward pass goes on to use were not kept in vain") {
  Executor executor({.threads = 1});
  Graph graph(executor);
  Expr h = layer(graph.constant(random_tensor({512, kWidth}, 0)));
  for (int i = 0; i < 64; ++i) h = slice(h, 0, 0, -1) - slice(h, 0, 1, h.shape()[0]);
  const Expr loss = sum(h);
  const auto is_blamed = [&] {
    return std::ranges::count(executor.profile().findings, Cause::kept, &Finding::cause) > 0;
  };
  loss.item();
  CHECK(is_blamed());
  loss.backward();
  CHECK_FALSE(is_blamed());
}

TEST_CASE_FIXTURE(Lab,
                  "a long run, of which only some rounds are examined, reads like a short one") {
  const auto after = [&](Index graphs) {
    Executor executor({.threads = 1});
    for (Index i = 0; i < graphs; ++i) {
      Graph graph(executor);
      std::vector<Expr> results;
      for (Index length = 1; length < 9; ++length) results.push_back(exp(x(graph, i, length)));
      graph.infer(results);
    }
    return executor.profile().findings.at(0);
  };
  const Finding few = after(50), many = after(5000);
  CHECK(many.cause == Cause::shapes);
  CHECK(many.cost == doctest::Approx(few.cost).epsilon(0.05));
}

}  // namespace copse
