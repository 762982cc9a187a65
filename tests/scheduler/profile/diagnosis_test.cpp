// One badly batched model per cause, and each one's cure.

#include <doctest/doctest.h>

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
    Executor executor({.policy = policy, .profiling = Profiling::trace});
    Graph graph(executor);
    std::vector<Expr> losses;
    for (Index sample = 0; sample < samples; ++sample) losses.push_back(sum(record(graph, sample)));
    sum(losses).backward();
    return executor.profile().findings;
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
      return softmax(tanh(with_grad(x(graph, sample, kWidth + sample % spread))));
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
             "Share one weight");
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

  Executor executor({.profiling = Profiling::trace});
  Graph graph(executor);
  for_each_sample(graph, kBatch, [&](Index sample) { branch(graph, sample); });
  CHECK(executor.profile().findings.empty());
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
  check_only(findings(chain, Policy::automatic, 1), Cause::serial, "chain", "inherently serial",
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
  check_only(loop(1), Cause::window, "", "parallel_iterations", "Raise it");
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
  Executor executor({.profiling = Profiling::trace});
  Graph graph(executor);
  std::vector<Expr> losses;
  for (const TestTree& tree : forest) {
    graph.begin_sample(static_cast<std::uint32_t>(losses.size()));
    for (const Expr logits : model.logits(graph, tree)) losses.push_back(cross_entropy(logits, 0));
  }
  sum(losses).backward();
  CHECK(executor.profile().findings.empty());
  CHECK(executor.profile().efficiency > 0.9);
}

}  // namespace copse
