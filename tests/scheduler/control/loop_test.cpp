#include <map>
#include <mutex>

#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

constexpr Index kUnlimited = LoopOptions::kUnlimited;
using Pair = std::array<Expr, 2>;

auto times(Index count) {
  return [count](Index i, const auto& /*state*/) { return i < count; };
}

struct Recurrence {
  explicit Recurrence(Index width = 8)
      : w(parameters.add("w", {width, width}, init::glorot())),
        u(parameters.add("u", {width, width}, init::glorot())) {}

  Expr x(Graph& graph, Index i) const { return graph.constant(random_tensor({w.shape()[0]}, i)); }
  Expr run(Graph& graph, Index length, Index window) const {
    const auto body = [&](Index i, Expr h) { return tanh(linear(x(graph, i), w) + linear(h, u)); };
    return while_loop(times(length), body, x(graph, -1), {window});
  }

  ParameterSet parameters;
  Parameter w, u;
};

/// The products that evaluating what `record` returns takes.
Index count_products(const std::function<Expr(Graph&)>& record, Policy policy = Policy::automatic) {
  Executor executor({.policy = policy});
  Graph graph(executor);
  record(graph).value();
  return executor.profile().matmul_kernels;
}

}  // namespace

TEST_CASE("nested loops give the same values and gradients under every window and policy") {
  const Recurrence model;
  const auto run = [&](const ExecutorOptions& options, Index window) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> results(3);
    for_each_sample(graph, 3, [&](Index sample) {
      const auto body = [&](Index i, const Pair& state) {
        const Expr inner = model.run(graph, (i + sample) % 4, window);
        return Pair{state[0] + 1, dropout(tanh(linear(state[1], model.u) + inner), 0.25)};
      };
      const auto by_tensor = [](Index, const Pair& state) { return state[0] < 12; };
      const Pair start{graph.full({}, sample, DType::int64), model.x(graph, sample)};
      results[sample] = while_loop(by_tensor, body, start, {window})[1];
    });
    sum(sin(sum(results))).backward();
    return std::pair(values_of(results), take_gradients(model.parameters));
  };
  const auto [values, gradients] = run({}, kUnlimited);
  CHECK(error(gradients, run(oracle_options(), kUnlimited).second) < 1e-5);
  for (const Policy policy : kPolicies) {
    for (const Index window : {1, 2, 10}) {
      const auto [windowed_values, windowed_gradients] = run({.policy = policy}, window);
      CHECK(same_bits(windowed_values, values));
      CHECK(error(windowed_gradients, gradients) < 1e-5);
    }
  }
}

TEST_CASE("twelve independent iterations take 12, 3 and 1 products in windows of 1, 4 and 12") {
  const Recurrence model;
  for (const Policy policy : {Policy::automatic, Policy::depth, Policy::agenda}) {
    for (const bool identical : {false, true}) {  // Repeats do not merge across the window.
      const auto products = [&](Index window) {
        return count_products(
            [&](Graph& graph) {
              const auto body = [&](Expr, Index i) {
                return linear(model.x(graph, identical ? 0 : i), model.w);
              };
              const auto repeated = [&, x = model.x(graph, 0)](Expr, Index) {
                return linear(x, model.w);
              };
              const std::vector<Index> items{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
              return sum(identical ? scan(repeated, items, model.x(graph, 0), {window})
                                   : scan(body, items, model.x(graph, 0), {window}));
            },
            policy);
      };
      CHECK(products(1) == 12);
      CHECK(products(4) == 3);
      CHECK(products(12) == 1);
    }
  }
}

TEST_CASE("without a window, a recurrence's inputs are one product") {
  const Recurrence model;
  CHECK(count_products([&](Graph& graph) { return model.run(graph, 20, kUnlimited); }) == 1 + 20);
  CHECK(count_products([&](Graph& graph) { return model.run(graph, 20, 1); }) == 20 + 20);
}

TEST_CASE("a post-order loop over 8 leaves combines 7 times in a window of 1, and 3 in none") {
  const Recurrence model;
  const std::vector<std::pair<int, int>> children{{0, 1}, {2, 3},   {8, 9},  {4, 5},
                                                  {6, 7}, {11, 12}, {10, 13}};
  const auto products = [&](Index window) {
    return count_products([&](Graph& graph) {
      std::vector<Expr> nodes;
      for (Index leaf = 0; leaf < 8; ++leaf) nodes.push_back(model.x(graph, leaf));
      const auto body = [&](Index i, Expr) {
        return nodes.emplace_back(
            tanh(linear(nodes[children[i].first] - nodes[children[i].second], model.w)));
      };
      return while_loop(times(7), body, nodes.front(), {window});
    });
  };
  CHECK(products(1) == 7);
  CHECK(products(kUnlimited) == 3);
}

TEST_CASE("reading only the counter runs no product") {
  const Recurrence model;
  for (const Index window : {Index{1}, kUnlimited}) {
    Executor executor;
    Graph graph(executor);
    const Pair end = while_loop([](Index, const Pair& s) { return s[0] < 5; },
                                [&](Index, const Pair& s) {
                                  return Pair{s[0] + 1, linear(s[1], model.u)};
                                },
                                Pair{graph.zeros({}), model.x(graph, 0)}, {window});
    CHECK(end[0].item() == 5);
    CHECK(executor.profile().matmul_kernels == 0);
  }
}

TEST_CASE("the trace respects the window, forward and backward") {
  // Iteration i multiplies i + 1 rows by a weight of its own, so its steps can be told by their
  // rows.
  constexpr Index kIterations = 9, kWidth = 300;
  std::vector<Parameter> weights;
  for (Index i = 0; i < kIterations; ++i) {
    weights.emplace_back("w", random_tensor({kWidth, kWidth}, i));
  }

  for (const Index window : {Index{1}, Index{3}, kUnlimited}) {
    std::mutex mutex;
    std::map<std::string_view, std::vector<StepEvent>> traces;
    Executor executor({.on_step = [&](const StepEvent& event) {
      const std::lock_guard lock(mutex);
      traces[event.op].push_back(event);
    }});
    Graph graph(executor);
    std::vector<Expr> losses;
    const auto body = [&](Index i, Expr state) {
      // Left alone, the iterations would run in a scrambled order.
      Expr x = graph.parameter(random_tensor({i + 1, kWidth}, i));
      for (Index delay = 0; delay < i * 5 % kIterations; ++delay) x = tanh(x);
      Expr y = linear(x, weights[i]);
      for (Index delay = 0; delay < i * 5 % kIterations; ++delay) y = sin(y);
      losses.push_back(sum(y));
      return state;
    };
    while_loop(times(kIterations), body, graph.zeros({}), {window});
    sum(losses).backward();

    // The largest distance by which an iteration started ahead of one that had not finished.
    const auto lead = [&](std::string_view op, Index direction) {
      const std::vector<StepEvent>& trace = traces[op];
      REQUIRE(trace.size() == 2 * kIterations);
      Index most = 0;
      for (auto start = trace.begin(); start != trace.end(); ++start) {
        for (auto end = start; !start->finished && end != trace.end(); ++end) {
          most = std::max(most, direction * (start->rows - end->rows));
        }
      }
      return most;
    };
    if (window == kUnlimited) {
      CHECK(std::max(lead("linear", 1), lead("linear_transposed", -1)) >= 3);
    } else {
      CHECK(lead("linear", 1) < window);
      CHECK(lead("linear_transposed", -1) < window);
    }
  }
}

TEST_CASE("the backward pass inherits the window") {
  const Recurrence model;
  for (const auto& [window, products] : std::map<Index, Index>{{1, 12}, {4, 3}, {12, 1}}) {
    Executor executor;
    Graph graph(executor);
    const auto body = [&](Expr, Index i) { return linear(with_grad(model.x(graph, i)), model.w); };
    const Expr loss = sum(sum(scan(body, std::vector<Index>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11},
                                   model.x(graph, 0), {window})));
    loss.value();
    executor.reset_profile();
    loss.backward();
    CHECK(executor.profile().matmul_kernels == products + 1);  // With the weight's gradient.
  }
}

TEST_CASE("in inference, memory grows with the window and not with the length") {
  const Recurrence model(256);
  const auto peak = [&](Index length, Index window) {
    Executor executor;
    Graph graph(executor);
    graph.infer(std::vector{model.run(graph, length, window)});
    return executor.profile().peak_bytes;
  };
  CHECK(peak(1000, 4) == peak(100, 4));
  CHECK(peak(1000, 40) == peak(100, 40));
  CHECK(peak(100, 40) > 4 * peak(100, 4));
  CHECK(peak(1000, kUnlimited) > 8 * peak(100, kUnlimited));
}

TEST_CASE("a window holds among iterations that an earlier evaluation left out") {
  const Recurrence model;
  Executor executor;
  Graph graph(executor);
  const auto body = [&](Expr, Index i) { return linear(model.x(graph, i), model.w); };
  const std::vector<Expr> all =
      scan(body, std::vector<Index>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, model.x(graph, 0), {3});
  all[4].value();
  executor.reset_profile();
  graph.evaluate(std::vector{all[0], all[2], all[7], all[8]});
  CHECK(executor.profile().matmul_kernels == 2);
}

TEST_CASE("loops end at once, at their maximum or at the end of their items") {
  Executor executor;
  Graph graph(executor);
  const Expr zero = graph.zeros({});
  const auto count = [](Index, Expr n) { return n + 1; };
  const auto add = [](Expr total, int item) { return total + item; };
  CHECK(while_loop(times(0), count, zero, {1}).id() == zero.id());
  CHECK(while_loop(times(9), count, zero, {.maximum_iterations = 0}).id() == zero.id());
  CHECK(while_loop([](Index, Expr n) { return n >= 0; }, count, zero, {2, 6}).item() == 6);
  CHECK(scan(add, std::vector<int>(), zero).empty());
  CHECK(stack(scan(add, std::array{1, 2, 3}, zero)).to_vector() == std::vector<float>{1, 3, 6});
  CHECK(scan(add, std::array{1, 2, 3}, zero, {.maximum_iterations = 2}).size() == 2);
}

TEST_CASE("cond records only the branch that is taken, and samples share its read") {
  Executor executor;
  Graph graph(executor);
  std::vector<Expr> results(6);
  int calls = 0;
  for_each_sample(graph, 6, [&](Index i) {
    const Expr x = graph.full({}, i);
    results[i] = cond(
        x > 2, [&] { return ++calls, x * 10; }, [&] { return ++calls, -x; });
  });
  CHECK(calls == 6);
  CHECK(executor.profile().evaluations == 1);
  CHECK(stack(results).to_vector() == std::vector<float>{0, -1, -2, 30, 40, 50});
}

TEST_CASE("misusing a loop throws, and leaves no window behind") {
  Executor executor;
  Graph graph(executor);
  const Recurrence model;
  const Expr x = graph.input({1, 2});
  const auto same = [](Index, const auto& state) { return state; };
  CHECK_FAILS(while_loop(times(1), same, x, {0}),
              "while_loop: parallel_iterations is 0, but must be at least 1");
  CHECK_FAILS(while_loop(times(1), same, x, {1, -1}), "while_loop: maximum_iterations is -1");
  CHECK_FAILS(while_loop(times(1), same, std::vector<Expr>()),
              "while_loop: the state needs at least one value");
  CHECK_FAILS(while_loop([](Index, Expr s) { return s > 0; }, same, x),
              "while_loop: the condition needs one element, but has shape [2]");
  CHECK_FAILS(while_loop(
                  times(1),
                  [](Index, const std::vector<Expr>& s) {
                    return std::vector{s[0], s[0]};
                  },
                  std::vector{x}),
              "iteration 0 turned a state of 1 values into one of 2");
  CHECK_FAILS(scan([](Expr s, DType d) { return to(s, d); }, std::array{DType::int64}, x),
              "scan: iteration 0 turned value 0 of the state from [2] float32 into [2] int64");
  CHECK_FAILS(while_loop(
                  times(1), [&](Index, Expr s) { return graph.clear(), s; }, x),
              "does not own its graph");
  CHECK_FAILS(cond(
                  x, [] { return 1; }, [] { return 2; }),
              "cond: the condition needs one element");

  Expr inside;
  const auto growing = [&](Index i, Expr s) {
    if (i == 0) inside = linear(model.x(graph, 0), model.w);
    return i < 2 ? s : cat({s, s});
  };
  CHECK_FAILS(
      while_loop(times(9), growing, x, {1}),
      "while_loop: iteration 2 turned value 0 of the state from [2] float32 into [4] float32");
  (inside + linear(model.x(graph, 1), model.w)).value();
  CHECK(executor.profile().matmul_kernels == 1);
  graph.clear();
}

}  // namespace copse
