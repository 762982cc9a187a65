#include <doctest/doctest.h>

#include "tests/support/numbers.h"

namespace copse {
namespace {

struct Activation {
  std::string name;
  Expr (*op)(Expr);
  double (*exact)(double);
  float low, high;
};

std::vector<Activation> activations() {
  return {
      {"tanh", tanh, [](double x) { return std::tanh(x); }, -30, 30},
      {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, -80, 80},
      {"exp", exp, [](double x) { return std::exp(x); }, -86, 88.7F},
      {"log", log, [](double x) { return std::log(x); }, 0, 1e30F},
      {"sqrt", sqrt, [](double x) { return std::sqrt(x); }, 0, 1e30F},
      {"log1p", log1p, [](double x) { return std::log1p(x); }, -0.999F, 50},
      {"atan", atan, [](double x) { return std::atan(x); }, -100, 100},
      {"sin", sin, [](double x) { return std::sin(x); }, -1e5, 1e5},
      {"cos", cos, [](double x) { return std::cos(x); }, -1e5, 1e5},
      {"elu", [](Expr x) { return elu(x); }, [](double x) { return x > 0 ? x : std::expm1(x); },
       -30, 30},
      {"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }, 1e-5F, 1e30F},
      {"cube", [](Expr x) { return pow(x + 2, 3); },
       [](double x) { return std::pow(static_cast<float>(x + 2), 3); }, -90, 90},
      {"power", [](Expr x) { return pow(x * 0 + 1.5, x); },
       [](double x) { return std::pow(x * 0 + 1.5, x); }, -200, 200},
      {"relu", relu, [](double x) { return x < 0 ? 0 : x; }, -1, 1},
  };
}

/// The values and gradients of a layer over `rows` rows.
std::vector<Tensor> run_layer(Executor& executor, Index rows, Index inputs, Index outputs) {
  ParameterSet parameters;
  const Embedding table(parameters, "table", rows, inputs, init::uniform(1));
  const Linear layer(parameters, "layer", inputs, outputs);
  Graph graph(executor);
  std::vector<Expr> results;
  for (Index row = 0; row < rows; ++row) results.push_back(layer(table(graph, row)));
  const Expr all = cat(results);
  sum(all * graph.constant(random_tensor(all.shape(), 1))).backward();
  std::vector<Tensor> tensors = take_gradients(parameters);
  tensors.push_back(all.value());
  return tensors;
}

}  // namespace

TEST_CASE("activations are within four units in the last place at every scale") {
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    for (const auto& [name, op, exact, low, high] : activations()) {
      double worst = 0;
      for (const float scale : {1.0F, 0.1F, 1e-2F, 1e-4F, 1e-15F, 5e-30F}) {
        Graph graph(executor);
        const Tensor x = random_tensor({20001}, 1, scale * low, scale * high);
        const Tensor y = op(graph.constant(x)).value();
        for (Index i = 0; i < x.size(); ++i) {
          const double expected = exact(x[i]);
          if (y[i] == expected) continue;
          REQUIRE(std::isfinite(y[i]));
          worst = std::max(worst, std::abs(y[i] / expected - 1));
        }
      }
      const std::string& function = name;
      INFO(function, " on kernel set ", kernels);
      CHECK(worst < 4 * std::numeric_limits<float>::epsilon());
    }
  }
}

TEST_CASE("a lone row has a batch's bits at any width, whichever way the weight is swept") {
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    for (Index outputs = 1; outputs < 500; outputs += 7) {
      ParameterSet parameters;
      const Linear layer(parameters, "layer", 5, outputs);
      const auto record = [&](Graph& graph, unsigned row) {
        return layer(graph.constant(random_tensor({5}, row)));
      };
      Graph batched(executor), lone(executor);
      const std::vector<Tensor> expected =
          batched.infer(std::array{record(batched, 0), record(batched, 1)});
      INFO(outputs, " outputs on kernel set ", kernels);
      CHECK(same_bits({record(lone, 0).value(), record(lone, 1).value()}, expected));
    }
  }
}

TEST_CASE("gelu is within a millionth of its argument") {
  const Tensor x = random_tensor({20001}, 1, -15, 15);
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    const Tensor y = gelu(Graph(executor).constant(x)).value();
    double worst = 0;
    for (Index i = 0; i < x.size(); ++i) {
      worst =
          std::max(worst, std::abs(y[i] / double{x[i]} - std::erfc(-x[i] / std::sqrt(2.0)) / 2));
    }
    CHECK(worst < 1e-6);
  }
}

TEST_CASE("activations treat extremes and NaN as the standard library does") {
  const Tensor x({8}, {0, -1e30F, 1e30F, -kInfinity, kInfinity, kNaN, -200, 200});
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    Graph graph(executor);
    for (const Activation& activation : activations()) {
      const Tensor y = activation.op(graph.constant(x)).value();
      for (Index i = 0; i < x.size(); ++i) {
        const double exact = activation.exact(x[i]);
        INFO(activation.name, "(", x[i], ") = ", y[i], " on kernel set ", kernels);
        if (std::isnan(exact)) {
          CHECK(std::isnan(y[i]));
        } else if (std::abs(exact) > std::numeric_limits<float>::max()) {
          CHECK(y[i] == std::copysign(kInfinity, exact));
        } else {
          CHECK(y[i] == doctest::Approx(exact).epsilon(1e-6).scale(1e-30));
        }
      }
    }
  }
}

TEST_CASE("the largest elements are found in runs of any length, among ties and NaN") {
  const auto positions = [](Executor& executor, const Tensor& x) {
    Graph graph(executor);
    const Expr runs = graph.constant(x);
    return values_of(
        std::array{argmax(runs, 1), topk(runs, std::min<Index>(5, x.shape()[1])).indices});
  };
  Executor oracle(oracle_options());
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    for (Index length = 1; length < 200; length += 3) {
      Tensor x = random_tensor({3, length}, length, -20, 0);
      for (float& value : x.values()) value = std::round(value);
      x.values()[length * 3 / 4] = kNaN;
      INFO(length, " elements on kernel set ", kernels);
      CHECK(positions(executor, x) == positions(oracle, x));
    }
  }
}

TEST_CASE("a layer of any size matches the reference, forward and backward") {
  Executor reference({.threads = 1, .kernels = KernelSet::reference});
  std::vector<std::unique_ptr<Executor>> executors;
  for (const KernelSet kernels : tuned_kernel_sets()) {
    executors.push_back(std::make_unique<Executor>(ExecutorOptions{.kernels = kernels}));
  }
  for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 100, 261}) {
    for (const Index inputs : {1, 15, 50, 131}) {
      for (const Index outputs : {1, 5, 16, 31, 48, 49, 64, 150, 203}) {
        const auto expected = run_layer(reference, rows, inputs, outputs);
        for (const auto& executor : executors) {
          INFO(rows, " x ", inputs, " x ", outputs, " on ", executor->options().kernels);
          CHECK(error(run_layer(*executor, rows, inputs, outputs), expected) < 2e-6);
        }
      }
    }
  }
}

TEST_CASE("matmul of any size matches the reference") {
  Executor oracle(oracle_options());
  const auto product = [](Executor& executor, Index m, Index k, Index n) {
    Graph graph(executor);
    return matmul(graph.constant(random_tensor({m, k}, 1)),
                  graph.constant(random_tensor({k, n}, 2)))
        .value();
  };
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    for (const Index m : {1, 3, 8, 9, 21, 40}) {
      for (const Index k : {0, 1, 7, 16, 37}) {
        for (const Index n : {1, 2, 7, 8, 16, 17, 47, 50, 100}) {
          INFO(m, " x ", k, " x ", n, " on kernel set ", kernels);
          CHECK(error(product(executor, m, k, n), product(oracle, m, k, n)) < 1e-6);
        }
      }
    }
  }
}

TEST_CASE("shared and per-sample products have the same bits") {
  const Parameter weight("weight", random_tensor({70, 45}, 1));
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    Graph graph(executor);
    const Expr x = graph.constant(random_tensor({45}, 2));
    CHECK(same_bits(linear(x, weight).value(), matmul(graph.parameter(weight), x).value()));
  }
}

}  // namespace copse
