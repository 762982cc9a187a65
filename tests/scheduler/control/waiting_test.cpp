#include <stdexcept>

#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

/// Grows a tree whose shape follows from its own values.
struct Brancher {
  Expr grow(Expr h, int depth) const {
    if (depth == 0) return h;
    const Expr next = dropout(tanh(step(h)), 0.1);
    if (sum(next).item() > 0) return grow(tanh(left(next)), depth - 1);
    const Expr first = grow(next, depth - 1);
    return first * grow(-next, depth / 2);
  }
  Expr loss(Graph& graph, Index sample) const { return sum(grow(table(graph, sample), 4)); }

  ParameterSet parameters;
  Embedding table{parameters, "table", 32, 8, init::normal(1)};
  Linear step{parameters, "step", 8, 8};
  Linear left{parameters, "left", 8, 8};
};

float read_next(Graph& graph, Index x) { return (graph.full({}, x) + 1).item(); }

/// Calls a function when its scope ends.
struct AtExit {
  ~AtExit() { function(); }
  std::function<void()> function;
};

}  // namespace

TEST_CASE("32 samples that branch on their own values share kernels, forward and backward") {
  const Brancher model;
  Executor alone;
  std::vector<Tensor> expected;
  Index most_rounds = 0;
  Index all_products = 0;
  for (std::uint32_t sample = 0; sample < 32; ++sample) {
    Graph graph(alone);
    graph.set_random_step(0);
    graph.begin_sample(sample);
    alone.reset_profile();
    const Expr loss = model.loss(graph, sample);
    most_rounds = std::max(most_rounds, alone.profile().evaluations);
    loss.backward();
    all_products += alone.profile().matmul_kernels;
    expected.push_back(loss.value());
  }
  const std::vector<Tensor> expected_gradients = take_gradients(model.parameters);

  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    std::vector<Expr> losses(32);
    for_each_sample(graph, 32, [&](Index sample) { losses[sample] = model.loss(graph, sample); });
    CHECK(executor.profile().evaluations == most_rounds);
    sum(losses).backward();
    if (policy == Policy::automatic) CHECK(executor.profile().matmul_kernels * 8 < all_products);
    CHECK(same_bits(values_of(losses), expected));
    CHECK(error(take_gradients(model.parameters), expected_gradients) < 1e-5);
  }
}

TEST_CASE("samples resume in order, and a value that is there already costs no round") {
  Executor executor;
  Graph graph(executor);
  const Expr known = graph.input({1}) * 2;
  known.value();
  std::string order;
  for_each_sample(graph, 3, [&](Index sample) {
    for (Index round = 0; round <= sample; ++round) {
      order += std::to_string(sample);
      CHECK(known.item() == 2);
      const Expr x = known + sample;
      CHECK(graph.infer(std::vector{x, x * round})[1].item() == (2 + sample) * round);
    }
  });
  CHECK(order == "012122");
  CHECK(executor.profile().evaluations == 1 + 3);
}

TEST_CASE("an exception in one sample unwinds the others, and the graph carries on") {
  Executor executor;
  Graph graph(executor);
  int unwound = 0;
  int completed = 0;
  const auto sample = [&](Index i) {
    const AtExit exit{[&] { unwound += read_next(graph, 100 + i) > 0 ? 1 : 0; }};
    try {
      for (Index round = 0; round < 5; ++round) {
        if (read_next(graph, round) == 2 && i == 2) throw std::range_error("mine");
      }
      ++completed;
    } catch (const std::logic_error&) {
      FAIL("nothing throws this");
    }
  };
  CHECK_THROWS_AS(for_each_sample(graph, 5, sample), std::range_error);
  CHECK(unwound == 5);
  CHECK(completed == 0);
  CHECK(read_next(graph, 7) == 8);
  graph.clear();
}

TEST_CASE("a value that cannot be computed throws in the sample that read it") {
  Executor executor;
  Graph graph(executor);
  std::vector<std::string> outcomes(4);
  for_each_sample(graph, 4, [&](Index i) {
    try {
      index_select(graph.input({5, 6, 7}), 0, graph.indices({i == 1 ? 9 : 0})).value();
      outcomes[i] = "fine";
    } catch (const Error& error) {
      outcomes[i] = error.what();
    }
  });
  CHECK(outcomes == std::vector<std::string>{
                        "fine", "index_select: index 9 is outside an axis of extent 3 in sample 1",
                        "fine", "fine"});
}

TEST_CASE("each sample keeps its own exception and NoGrad scope while it waits") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.parameter(Tensor());
  for_each_sample(graph, 4, [&](Index i) {
    std::optional<NoGrad> scope;
    if (i % 2 == 1) scope.emplace(graph);
    try {
      throw std::range_error(std::to_string(i));
    } catch (const std::range_error&) {
      read_next(graph, i);
      CHECK_THROWS_WITH(throw, std::to_string(i).c_str());
    }
    CHECK(tanh(x).requires_grad() == (i % 2 == 0));
  });
  CHECK(std::current_exception() == nullptr);
}

TEST_CASE("samples within samples share their rounds") {
  Executor executor;
  Graph graph(executor);
  float total = 0;
  for_each_sample(graph, 3, [&](Index outer) {
    for_each_sample(graph, 4, [&](Index inner) {
      const float value = read_next(graph, 10 * outer + inner);
      total += value;
    });
  });
  CHECK(total == 4 * 30 + 3 * 10);
  CHECK(executor.profile().evaluations == 1);

  const auto failing = [&](Index outer) {
    if (outer == 1) throw std::range_error("mine");
    for_each_sample(graph, 2, [&](Index inner) { read_next(graph, inner); });
    FAIL("it was not unwound");
  };
  CHECK_THROWS_AS(for_each_sample(graph, 2, failing), std::range_error);
}

TEST_CASE("more samples than may wait at once take turns") {
  Executor executor({.sample_stack_bytes = 1 << 16});
  Graph graph(executor);
  Index right = 0;
  for_each_sample(graph, 5000, [&](Index i) {
    if (read_next(graph, i) == static_cast<float>(i + 1)) ++right;
  });
  CHECK(right == 5000);
  CHECK(executor.profile().evaluations == 2);
}

TEST_CASE("nested samples share the limit on how many wait") {
  Executor executor({.sample_stack_bytes = 1 << 16});
  Graph graph(executor);
  Index waiting = 0, most = 0, done = 0;
  for_each_sample(graph, 100, [&](Index) {
    for_each_sample(graph, 100, [&](Index i) {
      most = std::max(most, ++waiting);
      read_next(graph, i);
      --waiting;
      ++done;
    });
  });
  CHECK(done == 100 * 100);
  CHECK(most <= 4096);
}

TEST_CASE("a sample of one graph may read another's values within a sample of that") {
  Executor executor;
  Graph outer(executor);
  Graph inner(executor);
  std::vector<float> seen;
  for_each_sample(outer, 2, [&](Index i) {
    for_each_sample(inner, 2, [&](Index j) {
      const float tens = read_next(outer, i);
      const float units = read_next(inner, j);
      seen.push_back(10 * tens + units);
    });
  });
  CHECK(seen == std::vector<float>{11, 12, 21, 22});
}

TEST_CASE("a sample gets the stack that was asked for") {
  Executor executor({.sample_stack_bytes = 1 << 25});
  Graph graph(executor);
  const std::function<float(int)> descend = [&](int depth) {
    std::array<volatile char, 1 << 14> ballast{};
    return (depth == 0 ? read_next(graph, 0) : descend(depth - 1) + 1) + ballast.back();
  };
  for_each_sample(graph, 2, [&](Index) { CHECK(descend(1000) == 1001); });
}

TEST_CASE("misusing waiting samples throws") {
  Executor executor;
  Graph graph(executor);
  CHECK_FAILS(for_each_sample(graph, -1, [](Index) {}),
              "for_each_sample: -1 is not a number of samples");
  CHECK_FAILS(for_each_sample(graph, 1, {}), "for_each_sample: the sample's function is empty");
  CHECK_FAILS(for_each_sample(graph, 1, [&](Index) { graph.clear(); }), "does not own its graph");
  CHECK_FAILS(Executor({.sample_stack_bytes = 100}), "executor: sample_stack_bytes is 100");
  for_each_sample(graph, 0, [](Index) { FAIL("there is no sample"); });
}

}  // namespace copse
