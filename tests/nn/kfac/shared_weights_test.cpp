// K-FAC's factors are those of the recorded uses, whatever batching makes of them.

#include <map>

#include "nn/kfac/use_log.h"
#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"
#include "tests/nn/kfac/layer.h"
#include "tests/support/forest.h"

namespace copse {
namespace {

using Estimator = KfacOptions::Estimator;

std::map<std::string, KfacBlock> by_weight(const Kfac& kfac) {
  std::map<std::string, KfacBlock> blocks;
  for (const KfacBlock& block : kfac.blocks()) blocks[block.weight] = block;
  return blocks;
}

/// Each gate's error factor of a cell's weight, end to end.
Doubles gate_factors(const Kfac& kfac, const std::string& weight) {
  Doubles all;
  for (const char* gate : {".error0", ".error1", ".error2"}) {
    for (const double x : average_of(kfac, weight + gate)) all.push_back(x);
  }
  return all;
}

void add_outer(Doubles& sum, const Doubles& x, double scale) {
  sum.resize(x.size() * x.size());
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += scale * x[i / x.size()] * x[i % x.size()];
}

TEST_CASE("a GRU has the factors and the step worked out by hand") {
  ParameterSet parameters;
  const GruCell cell(parameters, "gru", 1, 1);
  parameters.load({{"gru.weight_ih", Tensor({3, 1})},
                   {"gru.weight_hh", Tensor({3, 1})},
                   {"gru.bias_ih", Tensor({3}, {0, 0, -3})},
                   {"gru.bias_hh", Tensor({3}, {0, 0, 6})}});
  Executor executor;
  KfacOptions options = plain_kfac();
  options.biases = false;
  Kfac kfac(executor, parameters, options);
  Graph graph(executor);
  sum(cell(graph.input({2}), cell(graph.input({1}), graph.input({1})))).backward();
  const Tensor bias = parameters["gru.bias_hh"].grad();
  kfac.precondition(1, 1);
  CHECK_CLOSE(average_of(kfac, "gru.weight_ih.input"), 2.5);
  CHECK_CLOSE(average_of(kfac, "gru.weight_hh.input"), 0.625);
  CHECK_CLOSE(gate_factors(kfac, "gru.weight_ih"), 45. / 64, 1. / 32, 5. / 16);
  CHECK_CLOSE(gate_factors(kfac, "gru.weight_hh"), 45. / 64, 1. / 32, 5. / 64);
  CHECK_CLOSE(gradient_of(parameters["gru.weight_ih"]), 16. / 15, 4.8, 1.6);
  CHECK_CLOSE(gradient_of(parameters["gru.weight_hh"]), 128. / 75, 9.6, 5.12);
  CHECK(same_bits(parameters["gru.bias_hh"].grad(), bias));
}

TEST_CASE("a GRU's factors hold the errors that come back through time") {
  constexpr Index kInputs = 2, kHidden = 3;
  ParameterSet parameters;
  const GruCell cell(parameters, "gru", kInputs, kHidden);
  Executor executor;
  KfacOptions options = plain_kfac(1, 1);
  options.biases = false;
  Kfac kfac(executor, parameters, options);
  Graph graph(executor);
  struct Step {
    Expr x, before, after;
  };
  std::vector<Step> steps;
  std::vector<Expr> losses;
  for (const int length : {1, 4, 2}) {
    Expr h = graph.constant(random_tensor({kHidden}, length));
    for (int t = 0; t < length; ++t) {
      const Expr x = graph.constant(random_tensor({kInputs}, 10 + steps.size()));
      steps.push_back({x, h, retain_grad(cell(x, h))});
      h = steps.back().after;
    }
    losses.push_back(sum(sin(h)));
  }
  mean(losses).backward();
  kfac.precondition(3, 1);

  Doubles a_x, a_h;
  std::array<Doubles, 4> g;  // At r, at z, at the input's candidate, and at the state's.
  for (const auto& [x, before, after] : steps) {
    const auto [x_r, x_z, x_n] =
        split<3>(linear(x, parameters["gru.weight_ih"], parameters["gru.bias_ih"]));
    const auto [h_r, h_z, q] =
        split<3>(linear(before, parameters["gru.weight_hh"], parameters["gru.bias_hh"]));
    const Expr r = sigmoid(x_r + h_r), z = sigmoid(x_z + h_z), c = tanh(x_n + r * q);
    const Expr delta = graph.constant(after.grad().value()), e = delta * (1 - z) * (1 - c * c);
    const std::array errors{e * q * r * (1 - r), delta * (before - c) * z * (1 - z), e, e * r};
    for (std::size_t i = 0; i < g.size(); ++i) {
      add_outer(g[i], errors[i].value().to_vector<double>(), 3);
    }
    add_outer(a_x, x.value().to_vector<double>(), 1. / 7);
    add_outer(a_h, before.value().to_vector<double>(), 1. / 7);
  }
  CHECK_CLOSE(average_of(kfac, "gru.weight_ih.input"), a_x);
  CHECK_CLOSE(average_of(kfac, "gru.weight_hh.input"), a_h);
  for (const std::string weight : {"gru.weight_ih", "gru.weight_hh"}) {
    CHECK_CLOSE(average_of(kfac, weight + ".error0"), g[0]);
    CHECK_CLOSE(average_of(kfac, weight + ".error1"), g[1]);
    CHECK_CLOSE(average_of(kfac, weight + ".error2"), g[weight.ends_with("ih") ? 2 : 3]);
  }
}

TEST_CASE("trees have the factors worked out by hand, under both estimators") {
  for (const Estimator estimator : {Estimator::expand, Estimator::reduce}) {
    KfacOptions options = plain_kfac();
    options.estimator = estimator;
    Layer layer(1, 1, options);
    layer.w.assign(Tensor({1, 1}, {2}));
    Graph graph(layer.executor);
    const Expr first = scalar_tree(graph, layer.w, 0);
    ((first + scalar_tree(graph, layer.w, 1)) / 2).backward();
    layer.kfac.precondition(2, 1);
    const bool expands = estimator == Estimator::expand;
    CHECK_EXACT(average_of(layer.kfac, "w.input"), expands ? 62. / 3 : 117. / 8);
    CHECK_EXACT(average_of(layer.kfac, "w.error0"), expands ? 3. : 5.);
    CHECK_CLOSE(gradient_of(layer.w), expands ? 7. / 62 : 56. / 585);
  }
}

TEST_CASE("a product is one use for all its consumers, a repeat is another, and a dead one none") {
  for (const bool traced : {false, true}) {
    for (const Index uses : {1, 2}) {
      Layer layer(1, 1, plain_kfac());
      const auto body = [&](Expr x) {
        const Expr s = linear(x, layer.w);
        linear(x * 5, layer.w);
        return s + 2 * (uses == 1 ? s : linear(x, layer.w));
      };
      const Traced<1> cell{body};
      Graph graph(layer.executor);
      sum(traced ? cell(graph.input({1})) : body(graph.input({1}))).backward();
      layer.kfac.precondition(1, 1);
      CHECK(layer.kfac.blocks().at(0).uses == uses);
      CHECK_EXACT(average_of(layer.kfac, "w.error0"), uses == 1 ? 9. : 5.);
    }
  }
}

TEST_CASE("each weight of a child-sum tree-LSTM counts its own uses") {
  ParameterSet parameters;
  const ChildSumTreeLstm cell(parameters, 2, 3);
  const Parameter w_f = parameters.add("w_f", {3, 2}, init::glorot());
  Executor executor;
  Kfac kfac(executor, parameters);
  Graph graph(executor);
  const Expr x = graph.input({1, 2});  // The same everywhere, so the leaves are repeats.
  const auto node = [&](const std::vector<LstmState>& children) {
    LstmState state = cell(x, children);
    // The cell stacks its W_f with the other gates'. A separate one is of no use to a leaf.
    const Expr forget = linear(x, w_f);
    for (const LstmState& child : children) state.c += sigmoid(forget) * child.c;
    return state;
  };
  const LstmState root = node({node({node({}), node({})}), node({})});
  sum(root.h + root.c).backward();
  kfac.precondition(1, 1);
  auto blocks = by_weight(kfac);
  CHECK(blocks["input.weight"].uses == 5);
  CHECK(blocks["children.weight"].uses == 2);
  CHECK(blocks["w_f"].uses == 2);
  CHECK(blocks["forget.weight"].uses == 4);
}

TEST_CASE("the logged uses add up to every weight's gradient") {
  const TestModel model(7);
  Executor executor;
  std::map<std::string, detail::kfac::UseLog> logs;
  for (const Parameter& weight : model.parameters) {
    logs.try_emplace(weight.name(), detail::state_of(weight));
  }
  Graph graph(executor);
  model.loss(graph, random_forest(9, 12), 0.25F).backward();
  for (const Parameter& weight : model.parameters) {
    if (weight.shape().rank() != 2) continue;
    const std::size_t rows = weight.shape()[0], columns = weight.shape()[1];
    Doubles total(rows * columns);
    for (const detail::Uses& uses : logs.at(weight.name()).uses) {
      const bool is_table = uses.kind == detail::UseKind::lookup;
      for (std::size_t use = 0; use < uses.samples.size(); ++use) {
        const float* v = &uses.vectors[use * (is_table ? columns : rows + columns)];
        for (std::size_t i = 0; i < (is_table ? columns : total.size()); ++i) {
          total[is_table ? uses.table_rows[use] * columns + i : i] +=
              is_table ? v[i] : v[i / columns] * v[rows + i % columns];
        }
      }
    }
    CHECK_CLOSE(total, gradient_of(weight));
  }
}

TEST_CASE("no policy, pass, thread count or order of samples changes the factors") {
  for (const Estimator estimator : {Estimator::expand, Estimator::reduce}) {
    std::vector<TestTree> forest = random_forest(9, 12);  // With so few words, subtrees repeat.
    const auto factors = [&](const ExecutorOptions& settings) {
      const TestModel model(7);
      Executor executor(settings);
      Kfac kfac(executor, model.parameters, {.estimator = estimator});
      Graph graph(executor);
      const Expr loss = model.loss(graph, forest);
      if (settings.threads == 1) loss.item();
      loss.backward();
      kfac.precondition(9, 1);
      return kfac.state();
    };
    const TensorMap expected = factors(oracle_options());
    std::vector<ExecutorOptions> all{{.threads = 1},
                                     {.fusion = false},
                                     {.dedup = false},
                                     {.check_finite = true},
                                     {.profiling = Profiling::trace}};
    for (const Policy policy : kPolicies) all.push_back({.threads = 2, .policy = policy});
    for (const ExecutorOptions& settings : all) {
      std::rotate(forest.begin(), forest.begin() + 2, forest.end());
      const TensorMap found = factors(settings);
      for (const auto& [name, tensor] : expected) {
        CHECK_MESSAGE(
            relative_error(found.at(name).to_vector<double>(), tensor.to_vector<double>()) < 1e-5,
            name);
      }
    }
  }
}

TEST_CASE("a table's input factor is its rows' frequencies, and its gradient stays sparse") {
  for (const Estimator estimator : {Estimator::expand, Estimator::reduce}) {
    KfacOptions options = plain_kfac(1, 0);
    options.table_damping = 0.25;
    options.estimator = estimator;
    Layer layer(3, 1, options);
    Graph graph(layer.executor);
    const auto use = [&](Index row, float error) {
      return sum(graph.lookup(layer.w, row) * error);
    };
    const Expr first = use(2, 1) + use(0, 2) + use(2, 3) + use(2, 1);
    first.backward();
    layer.kfac.precondition(1, 1);
    const bool expands = estimator == Estimator::expand;
    const double rare = expands ? 0.25 : 0.0625, common = expands ? 0.75 : 0.5625,
                 g = expands ? 15 : 49;
    CHECK_EXACT(average_of(layer.kfac, "w.input"), rare, 0, common);
    CHECK_EXACT(average_of(layer.kfac, "w.error0"), g);
    CHECK(detail::state_of(layer.w)->gradient.host().touched().size() == 2);
    CHECK_CLOSE(gradient_of(layer.w), 2 / (rare + 0.25) / g, 0, 5 / (common + 0.25) / g);
  }
}

TEST_CASE("a vector times a weight has the transposed step") {
  Layer layer(2, 3, plain_kfac(1, 5));
  Graph graph(layer.executor);
  dot(matmul(graph.input({1, 2}), graph.parameter(layer.w)), graph.input({3, 0, 4})).backward();
  layer.kfac.precondition(1, 1);
  CHECK_CLOSE(gradient_of(layer.w), 3. / 180, 0, 4. / 180, 6. / 180, 0, 8. / 180);
  CHECK_FALSE(layer.kfac.blocks().at(0).partial);
}

TEST_CASE("other uses of a weight are reported, and a bias joins only if it is in every use") {
  const auto block_after = [](const std::function<Expr(Graph&, Layer&, Expr)>& extra) {
    Layer layer(2, 2, {});
    Graph graph(layer.executor);
    const Expr x = graph.input({1, 2});
    (sum(linear(x, layer.w, layer.b)) + sum(extra(graph, layer, x))).backward();
    layer.kfac.precondition(1, 1);
    layer.kfac.load(layer.kfac.state());
    const KfacBlock block = layer.kfac.blocks().at(0);
    return block.bias + (block.partial ? " partial" : "");
  };
  CHECK(block_after([](Graph&, Layer&, Expr x) { return x; }) == "b");
  CHECK(block_after([](Graph&, Layer& l, Expr x) { return linear(x, l.w); }).empty());
  CHECK(block_after([](Graph& g, Layer& l, Expr) { return g.parameter(l.b); }).empty());
  const Parameter outsider("outsider", Tensor({2, 2}));
  CHECK(block_after([&](Graph&, Layer& l, Expr x) { return linear(x, outsider, l.b); }).empty());
  CHECK(block_after([](Graph& g, Layer& l, Expr) { return g.parameter(l.w); }) == "b partial");
  CHECK(block_after([](Graph& g, Layer& l, Expr) { return g.lookup(l.w, 0); }) == " partial");
}

TEST_CASE("a step that does not use a weight leaves its state alone") {
  Layer layer(2, 2, {});
  layer.step(random_uses(3, 2, 2));
  TensorMap before = layer.kfac.state();
  layer.w.zero_grad();
  layer.kfac.precondition(3, 1);
  before["step"] = Tensor({}, std::vector<Index>{2});
  CHECK(layer.kfac.state() == before);
  CHECK_FALSE(detail::state_of(layer.w)->gradient.exists());
}

}  // namespace
}  // namespace copse
