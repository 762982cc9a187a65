#include <sstream>

#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

Tensor vector_of(const std::vector<float>& values) { return {Shape{values.size()}, values}; }

}  // namespace

TEST_CASE("a leaf's gradient adds up over backward passes until it is zeroed") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.parameter(vector_of({1, 2}));
  const Expr loss = sum(x * x);
  CHECK(!x.grad());
  loss.backward();
  CHECK(x.grad() == vector_of({2, 4}));
  loss.backward();
  CHECK(x.grad() == vector_of({4, 8}));
  CHECK(!loss.grad());
  loss.zero_grad();
  x.zero_grad();
  CHECK(x.grad() == vector_of({0, 0}));
}

TEST_CASE("identical values that keep their gradients keep them apart") {
  Executor executor;
  Graph graph(executor);
  const Parameter weight("w", vector_of({1, 2}));
  const Expr a = retain_grad(graph.parameter(weight) * 2);
  const Expr b = retain_grad(graph.parameter(weight) * 2);
  const Expr unused = retain_grad(graph.parameter(weight) * 2);
  graph.evaluate(std::vector{a, b, unused});
  (sum(a * a) + 3 * sum(b * b)).backward();
  CHECK(a.grad() == vector_of({4, 8}));
  CHECK(b.grad() == vector_of({12, 24}));
  CHECK(!unused.grad());
  CHECK(graph.parameter(weight).grad() == vector_of({32, 64}));
}

TEST_CASE("with_grad takes a gradient and passes none on") {
  Executor executor;
  Graph graph(executor);
  const Expr x = graph.parameter(vector_of({3}));
  const Expr leaf = with_grad(x);
  sum(leaf * leaf).backward();
  CHECK(leaf.grad() == vector_of({6}));
  CHECK(!x.grad());
  CHECK_FAILS((void)with_grad(graph.indices({1})),
              "with_grad: a value of int64 cannot have a gradient");
  CHECK_FAILS((void)retain_grad(graph.input({1})), "retain_grad: the value does not require");
  CHECK_FAILS((void)on_grad(x, {}), "on_grad: the hook is empty");
}

TEST_CASE("hooks see their gradients last to first, and may use the graph") {
  Executor executor;
  Graph graph(executor);
  std::vector<float> seen;
  const auto note = [&](const Tensor& gradient) {
    seen.push_back((graph.constant(gradient) + 0.5).item());
  };
  const Expr x = graph.parameter(vector_of({1}));
  const Expr constant = on_grad(graph.input({5}), note);
  sum(on_grad(on_grad(x, note) * 2, note) * constant).backward();
  CHECK(seen == std::vector{5.5F, 10.5F});

  sum(on_grad(on_grad(x, [&](const Tensor&) { seen.clear(); }), [&](const Tensor&) {
    graph.clear();
  })).backward();
  CHECK(seen.empty());
}

TEST_CASE("debug_grad flags a NaN, and a large element only if it is positive") {
  Executor executor;
  const auto flags = [&](float slope) {
    Graph graph(executor);
    std::string found = "not called";
    const auto note = [&](const Tensor&, bool has_nan, bool has_large) {
      found = std::string(has_nan ? "nan" : "") + (has_large ? "large" : "");
    };
    sum(debug_grad(graph.parameter(vector_of({1, 1})), note) * graph.input({1, slope})).backward();
    return found;
  };
  CHECK(flags(kNaN) == "nan");
  CHECK(flags(1e6) == "large");
  CHECK(flags(-1e7).empty());
}

TEST_CASE("nothing recorded under NoGrad passes a gradient") {
  for (const Policy policy : kPolicies) {
    Executor executor({.policy = policy});
    Graph graph(executor);
    ParameterSet parameters;
    const Linear layer(parameters, "layer", 2, 2);
    const Traced<1> cell([&](Expr h) { return layer(h); });
    const Traced<1> same([](Expr h) { return h; });
    const Traced<1> guarded([&](Expr h) {
      const NoGrad scope(h.graph());
      return sum({slice(h, 0, 0, 2), h.graph().lookup(layer.weight, 1)});
    });
    const Expr x = graph.parameter(vector_of({1, 2}));
    const auto record = [&] {
      return std::vector{layer(x),
                         tanh(x),
                         cat(split<2>(x)),
                         cell(x),
                         same(x),
                         sum({x}),
                         graph.lookup(layer.weight, 0),
                         graph.parameter(layer.bias),
                         matmul(x, graph.parameter(layer.weight))};
    };
    const std::vector<Expr> before = record();
    std::vector<Expr> inside;
    {
      const NoGrad outer(graph);
      { const NoGrad inner(graph); }
      inside = record();
    }
    const std::vector<Expr> after = record();
    for (std::size_t i = 0; i < inside.size(); ++i) {
      CAPTURE(i);
      CHECK(before[i].requires_grad());
      CHECK(!inside[i].requires_grad());
      CHECK(after[i].requires_grad());
    }
    const Parameter identity("identity", Tensor({2, 2}, {1, 0, 0, 1}));
    for (Expr& y : inside) y = linear(y, identity);
    sum(sum(inside) + guarded(x)).backward();
    CHECK(!x.grad());
    CHECK(take_gradients(parameters) == std::vector{Tensor({2, 2}), Tensor(Shape{2})});
    CHECK(same_bits(values_of(inside), values_of(after)));
  }
}

TEST_CASE("samples that each open a NoGrad scope still batch") {
  Executor executor;
  Graph graph(executor);
  const Parameter weight("w", random_tensor({2, 2}, 0));
  std::vector<Expr> results;
  for (int sample = 0; sample < 5; ++sample) {
    const Expr h = linear(graph.constant(random_tensor({2}, sample)), weight);
    const NoGrad scope(graph);
    results.push_back(linear(h, weight));
  }
  graph.evaluate(results);
  CHECK(executor.profile().matmul_kernels == 2);
}

TEST_CASE("a frozen parameter passes gradients through, takes none and is not updated") {
  Executor executor;
  ParameterSet parameters;
  Embedding table(parameters, "table", 3, 2);
  Linear layer(parameters, "layer", 2, 2);
  const Traced<1> cell([&](Expr h) { return layer(h); });
  Optimizer optimizer(executor, parameters, Adam{.weight_decay = 0.1F});
  const auto changed_by_step = [&] {
    const std::vector<Tensor> before = weights_of(parameters);
    Graph graph(executor);
    sum(cell(layer(table(graph, 1)))).backward();
    optimizer.step();
    std::vector<bool> changed;
    for (const Parameter& p : parameters) changed.push_back(p.value() != before[changed.size()]);
    return changed;
  };
  layer.weight.set_requires_grad(false);
  CHECK(changed_by_step() == std::vector{true, false, true});
  layer.weight.set_requires_grad(true);
  table.weight.set_requires_grad(false);
  CHECK(changed_by_step() == std::vector{false, true, true});
}

TEST_CASE("freezing holds for what is recorded after it, whenever that runs") {
  Executor executor;
  Graph graph(executor);
  Parameter weight("w", Tensor({1, 1}, {1}));
  const Traced<1> cell([&](Expr h) { return linear(h, weight); });
  const auto use = [&](float x) {
    return linear(graph.input({x}), weight) + cell(graph.input({x}));
  };
  const Expr early = use(1);
  weight.set_requires_grad(false);
  const Expr late = use(10);
  CHECK(early.requires_grad());
  CHECK(!late.requires_grad());
  (early + late).backward();
  CHECK(weight.grad().item() == 2);
}

TEST_CASE("gradients add up over several graphs") {
  Executor executor;
  ParameterSet parameters;
  const Embedding table(parameters, "table", 5, 3);
  const Linear layer(parameters, "layer", 3, 2);
  const auto backward = [&](std::initializer_list<Index> rows) {
    Graph graph(executor);
    std::vector<Expr> losses;
    for (const Index row : rows) losses.push_back(cross_entropy(layer(table(graph, row)), row % 2));
    sum(losses).backward();
  };
  backward({0, 3, 3, 4});
  const std::vector<Tensor> together = take_gradients(parameters);
  backward({0, 3});
  backward({3, 4});
  CHECK(error(take_gradients(parameters), together) < 1e-6);
}

TEST_CASE("a value tells what made it, and runs nothing to do so") {
  Executor executor;
  Graph graph(executor);
  const Parameter weight("w", Tensor({3, 2}));
  const Expr x = graph.input({1, 2});
  const Expr h = linear(x, weight);
  const Expr index = graph.indices({0, 2});
  const Expr picked = index_select(h, 0, index);
  const Expr cut = detach(picked);
  const Expr y = picked * cut;
  const auto ids = [](const std::vector<Expr>& values) {
    std::vector<Index> found;
    for (const Expr value : values) found.push_back(value.id());
    return found;
  };

  CHECK(!x.op());
  CHECK(!cut.op());
  CHECK(y.op().value().name == "mul");
  CHECK(ids(y.op().value().inputs) == ids({picked, cut}));
  CHECK(picked.op().value().name == "index_select");
  CHECK(ids(y.tape()) == ids({y, cut, picked, h, x}));
  const Expr replaced = assign(h, x);
  CHECK(ids(replaced.tape()) == ids({replaced, h, x}));
  CHECK(!replaced.requires_grad());
  CHECK(!argmax(h).requires_grad());
  CHECK(y.device() == DeviceKind::cpu);

  std::ostringstream text;
  text << h << "; " << index << "; " << Expr();
  CHECK(text.str() ==
        "#1 linear [3] float32, requires grad; #2 input [2] int64; empty or stale Expr");

  const MemoryReport report = y.memory_report();
  const auto both = [](MemoryReport::Total total) {
    return std::vector{total.tensors, total.bytes};
  };
  CHECK(both(report.parameters) == std::vector<Index>{1, 24});
  CHECK(both(report.constants) == std::vector<Index>{2, 8 + 16});
  CHECK(both(report.intermediates) == std::vector<Index>{3, 12 + 2 * 8});  // `picked` is a view.
  CHECK(executor.profile().evaluations == 0);
}

TEST_CASE("gradcheck finds a wrong gradient, and leaves parameters alone") {
  Executor executor;
  ParameterSet parameters;
  const Linear layer(parameters, "layer", 3, 2);
  const std::vector inputs{random_tensor({3}, 1), Tensor({2}, std::vector<Index>{1, 1})};
  CHECK(gradcheck(
      executor, [&](auto x) { return dropout(index_select(layer(x[0]), 0, x[1]), 0.5); }, inputs));
  const auto with_weights = [&](auto x) {
    Graph& graph = x[0].graph();
    return sum(matmul(graph.parameter(layer.weight), x[0])) * graph.lookup(layer.weight, 1);
  };
  CHECK(gradcheck(executor, with_weights, inputs));
  CHECK(!gradcheck(executor, [](auto x) { return where(x[0] > 0, kInfinity, x[0]); }, {Tensor()}));
  CHECK(layer.weight.grad() == Tensor({2, 3}));

  const GradcheckResult wrong = gradcheck(
      executor, [](auto x) { return x[0] + detach(x[0]); }, inputs);
  CHECK(!wrong);
  CHECK(wrong.mismatch ==
        "the slope of element 0 of the result by element 0 of input 0 is 1, but finite differences "
        "give 2");
  CHECK_FAILS(gradcheck(executor, [](auto x) { return x[0]; }, {inputs[1]}),
              "gradcheck: needs a floating-point input");
}

}  // namespace copse
