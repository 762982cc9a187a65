// A batcher that merges nothing still gets the numbers right, so these pin its launches.

#include <doctest/doctest.h>

#include "tests/support/forest.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

template <class Record>
Profile profile_inference(const ExecutorOptions& options, const Record& record) {
  Executor executor(options);
  Graph graph(executor);
  const std::vector<Expr> outputs{record(graph)};
  graph.infer(outputs);
  return executor.profile();
}

/// Chains of `h = tanh(W x + U h)`.
struct Chains {
  std::vector<Expr> operator()(Graph& graph) const {
    std::vector<Expr> ends;
    for (const int length : lengths) {
      Expr h = graph.constant(random_tensor({8}, 0));
      for (int t = 0; t < length; ++t) {
        h = tanh(linear(graph.constant(random_tensor({8}, t)), w) + linear(h, u));
      }
      ends.push_back(h);
    }
    return ends;
  }

  std::vector<int> lengths;
  Parameter w{"w", random_tensor({8, 8}, 1)};
  Parameter u{"u", random_tensor({8, 8}, 2)};
};

}  // namespace

TEST_CASE("chains of different lengths share one step per depth") {
  const auto record = [](Graph& graph) {
    std::vector<Expr> ends;
    for (const int length : {2, 5, 3}) {
      ends.push_back(graph.input({1, 2}));
      for (int i = 0; i < length; ++i) ends.back() = tanh(ends.back());
    }
    return ends;
  };
  for (const Policy policy : kPolicies) {
    const Profile profile = profile_inference({.policy = policy, .fusion = false}, record);
    CHECK(profile.kernels == (policy == Policy::none ? 10 : 5));
  }
}

TEST_CASE("products outside a recurrence run once") {
  const Profile profile = profile_inference({}, Chains{{4, 9, 6}});
  CHECK(profile.matmul_kernels == 1 + 9);
  CHECK(profile.matmul_lower_bound == 1 + 9);
  CHECK(profile.kernels == 1 + 2 * 9);
}

TEST_CASE("chains of equal length need no gather and no copy") {
  const Parameter weight("weight", random_tensor({8, 8}, 1));
  const Profile profile = profile_inference({}, [&](Graph& graph) {
    std::vector<Expr> ends;
    for (Index row = 0; row < 5; ++row) {
      ends.push_back(graph.lookup(weight, row));
      for (int t = 0; t < 7; ++t) ends.back() = tanh(linear(ends.back(), weight)) + ends.back();
    }
    return ends;
  });
  CHECK(profile.kernels == 14);
  CHECK(profile.gathers == 0);
  CHECK(profile.bytes_copied == 0);
}

TEST_CASE("the binary tree-LSTM's launches on a fixed forest") {
  const TestModel model(8);
  const auto forest = random_forest(64, TestModel::kWords);
  const Index levels = levels_of(forest);
  REQUIRE(levels == 10);
  const auto record = [&](Graph& graph) { return model.loss(graph, forest); };

  const Profile automatic = profile_inference({}, record);
  CHECK(automatic.matmul_kernels == levels + 1);
  CHECK(automatic.matmul_lower_bound == levels + 1);
  // A product and its cell are one step in the three tallest levels, as are the classifier and the
  // losses. The last step is their mean.
  CHECK(automatic.kernels == 2 * levels - 3 + 2);
  CHECK(automatic.bytes_copied == 0);

  const Profile depth = profile_inference({.policy = Policy::depth}, record);
  CHECK(depth.matmul_kernels == 2 * levels);
  CHECK(depth.matmul_lower_bound == levels + 1);
  CHECK(profile_inference({.policy = Policy::agenda}, record).matmul_kernels == 20);

  Index nodes = 0;
  for (const TestTree& tree : forest) nodes += std::ssize(tree);
  CHECK(profile_inference({.policy = Policy::none}, record).matmul_kernels == 2 * nodes);

  // Each product has a transposed one, and each of the three weights one for its gradient.
  Executor executor;
  Graph graph(executor);
  record(graph).backward();
  CHECK(executor.profile().matmul_kernels == 2 * (levels + 1) + 3);
  CHECK(executor.profile().kernels == 4 * levels + 4);
}

TEST_CASE("launches per tree fall as the batch grows") {
  const TestModel model(8);
  const auto forest = random_forest(256, TestModel::kWords);
  const auto kernels = [&](std::size_t batch) {
    const auto trees = std::span(forest).first(batch);
    return profile_inference({}, [&](Graph& graph) { return model.loss(graph, trees); }).kernels;
  };
  CHECK(kernels(256) < 2 * kernels(4));
}

TEST_CASE("products that share an input are one step, whatever the cell") {
  ParameterSet parameters;
  const Linear update(parameters, "update", 8, 4);
  const Linear reset(parameters, "reset", 8, 4);
  const Linear candidate(parameters, "candidate", 8, 4);
  const Profile profile = profile_inference({}, [&](Graph& graph) {
    std::vector<Expr> ends;
    for (const int length : {3, 3, 3, 3}) {
      Expr h = graph.constant(random_tensor({4}, 0));
      for (int t = 0; t < length; ++t) {
        const Expr x = graph.constant(random_tensor({4}, t));
        const Expr z = sigmoid(update(cat({x, h})));
        const Expr r = sigmoid(reset(cat({x, h})));
        h = (1 - z) * h + z * tanh(candidate(cat({x, r * h})));
      }
      ends.push_back(h);
    }
    return ends;
  });
  CHECK(profile.matmul_kernels == 3 * 3);
  CHECK(profile.kernels == 3 * 4);
  CHECK(profile.bytes_copied == 0);
}

TEST_CASE("with two kinds of cell, the automatic policy is no worse than the others") {
  ParameterSet parameters;
  const std::array cells{Linear(parameters, "a", 8, 4), Linear(parameters, "b", 8, 4)};
  const Linear classifier(parameters, "classifier", 4, 2);
  for (unsigned seed = 0; seed < 200; ++seed) {
    const auto forest = random_forest(1 + seed % 32, 2, seed);
    const auto record = [&](Graph& graph) {
      std::vector<Expr> outputs;
      for (const TestTree& tree : forest) {
        std::vector<Expr> h;
        for (const auto& [word, children] : tree) {
          h.push_back(children.empty()
                          ? graph.input({1, 2, 3, 4})
                          : tanh(cells[children[0] % 2](cat({h[children[0]], h[children[1]]}))));
          outputs.push_back(classifier(h.back()));
        }
      }
      return outputs;
    };
    const Profile automatic = profile_inference({}, record);
    CAPTURE(seed);
    CHECK(automatic.matmul_kernels >= automatic.matmul_lower_bound);
    for (const Policy policy : {Policy::depth, Policy::agenda}) {
      CHECK(automatic.matmul_kernels <=
            profile_inference({.policy = policy}, record).matmul_kernels);
    }
  }
}

TEST_CASE("repeated words and subtrees run once, and their gradients count each time") {
  const TestModel model(8);
  const TestTree tree{{7, {}}, {7, {}}, {0, {0, 1}}, {9, {}}, {0, {2, 3}}};
  const std::vector forest{tree, tree, tree};
  const auto run = [&](bool dedup) {
    Executor executor({.dedup = dedup});
    Graph graph(executor);
    sum(cat(model.roots(graph, forest))).backward();
    return std::pair(profile_of(executor, "linear").nodes, take_gradients(model.parameters));
  };
  const auto [products, gradients] = run(true);
  const auto [all_products, expected] = run(false);
  CHECK(products == 2 + 2 + 1);
  CHECK(all_products == 3 * (3 + 2 + 1));
  CHECK(error(gradients, expected) < 1e-6);
}

}  // namespace copse
