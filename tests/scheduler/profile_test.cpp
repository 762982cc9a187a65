#include <sstream>

#include <doctest/doctest.h>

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
  CHECK(report.str().find("2 with no node like it") != std::string::npos);
  CHECK(report.str().find("1 out of step with its like") != std::string::npos);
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

}  // namespace copse
