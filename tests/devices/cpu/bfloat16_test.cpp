#include <bit>
#include <sstream>

#include <doctest/doctest.h>

#include "runtime/support/access.h"
#include "scheduler/executor_state.h"
#include "tests/support/forest.h"
#include "tests/support/random_graph.h"
#include "tests/support/rounded_layer.h"

namespace copse {
namespace {

using detail::cpu::ProductKernels;

/// All that this processor can run, whether or not an executor would choose them.
std::vector<const ProductKernels*> bfloat16_kernels() {
  using namespace detail::cpu;
  std::vector all{amx_products(), avx512_bf16_products(), &modelled_amx_products(),
                  &modelled_avx512_bf16_products()};
  for (const Kernels* set :
       {avx512_kernels(), avx2_kernels(), &baseline_kernels(), &reference_kernels()}) {
    if (set != nullptr) all.push_back(&set->products(Precision::bfloat16));
  }
  std::erase(all, nullptr);
  return all;
}

struct ExecutorWith : Executor {
  explicit ExecutorWith(const ProductKernels* kernels, const ExecutorOptions& options = {})
      : Executor(options) {
    detail::state_of(static_cast<Executor&>(*this))->cpu().use(*kernels);
  }
};

}  // namespace

TEST_CASE("each bfloat16 kernel rounds the factors of all three products, and nothing else") {
  std::vector<RoundedLayer> layers{{3, 17'000, 2}, {3, 2, 1100}, {5, 1100, 33}, {401, 35, 50}};
  for (const Index rows : {1, 2, 7, 9, 16, 17, 33, 67}) {
    for (const Index inputs : {1, 4, 31, 64, 131}) {
      layers.push_back({rows, inputs, std::array{1, 5, 16, 31, 48, 49, 150}[layers.size() % 7]});
    }
  }
  for (const RoundedLayer& layer : layers) {
    const std::vector<Tensor> expected = layer.expected();
    for (const ProductKernels* kernels : bfloat16_kernels()) {
      ExecutorWith executor(kernels);
      INFO(layer.rows, " x ", layer.inputs, " x ", layer.outputs, " in ",
           std::string(kernels->name()));
      CHECK(error(layer.run(executor), expected) < 2e-6);
    }
  }
}

TEST_CASE("bfloat16 kernels round ties to even, and keep infinities and NaN to their own rows") {
  const auto bits = [](std::uint32_t word) { return std::bit_cast<float>(word); };
  const std::vector<std::pair<float, float>> roundings{{0x1.01p0F, 1},
                                                       {0x1.03p0F, 0x1.04p0F},
                                                       {-0x1.010002p0F, -0x1.02p0F},
                                                       {-kInfinity, -kInfinity},
                                                       {bits(0x7F7FFFFF), kInfinity},
                                                       {bits(0x7FFFFFFF), kNaN},
                                                       {bits(0x7F800001), kNaN},
                                                       {0x1.fffffep0F, 2}};
  const Parameter one("one", Tensor({1, 1}, {1}));
  for (const ProductKernels* kernels : bfloat16_kernels()) {
    ExecutorWith executor(kernels);
    Graph graph(executor);
    // This leaves NaN in the scratch, where the next product has its padding.
    linear(graph.full({40, 70}, kNaN), Parameter("wide", Tensor({1, 70}))).value();
    std::vector<Expr> results;
    for (const auto& [given, nearest] : roundings) {
      results.push_back(linear(graph.input({given}), one));
      results.push_back(linear(graph.input({1}), Parameter("given", Tensor({1, 1}, {given}))));
    }
    const std::vector<Tensor> found = values_of(results);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const float nearest = roundings[i / 2].second;
      INFO("case ", i, " in ", std::string(kernels->name()), " gives ", found[i]);
      CHECK((std::isnan(nearest) ? std::isnan(found[i].item()) : found[i].item() == nearest));
    }
  }
}

TEST_CASE("at bfloat16 a sample has the same bits in any batch, on any number of threads") {
  const TestModel model(35);
  const std::vector<TestTree> forest = random_forest(20, TestModel::kWords);
  for (const ProductKernels* kernels : bfloat16_kernels()) {
    INFO(std::string(kernels->name()));
    ExecutorWith batched(kernels), alone(kernels, {.threads = 1, .policy = Policy::none});
    Graph all(batched), few(alone);
    std::vector<Tensor> values = all.infer(model.roots(all, forest));
    values.resize(3);
    CHECK(same_bits(values, few.infer(model.roots(few, std::span(forest).first(3)))));
    for (unsigned seed = 0; seed < 40; ++seed) {
      const RandomGraph graph(seed, {1 + seed % 19, 6, 12});
      CAPTURE(seed);
      CHECK(same_bits(graph.run(batched).values, graph.run(alone).values));
    }
    ExecutorWith serial(kernels, {.threads = 1});
    for (const RoundedLayer layer : {RoundedLayer{4, 500, 700}, RoundedLayer{200, 90, 130}}) {
      CHECK(same_bits(layer.run(batched), layer.run(serial)));
    }
  }
}

TEST_CASE("packed weights follow dense and sparse updates at both precisions") {
  Executor exact;
  CHECK(products_follow_updates(exact));
  for (const ProductKernels* kernels : bfloat16_kernels()) {
    ExecutorWith executor(kernels);
    CHECK_MESSAGE(products_follow_updates(executor), std::string(kernels->name()));
  }
}

TEST_CASE("executors of both precisions share a model, and name their kernels") {
  const TestModel model(20);
  const std::vector<TestTree> forest = random_forest(8, TestModel::kWords);
  const auto roots = [&](Executor& executor) {
    Graph graph(executor);
    return graph.infer(model.roots(graph, forest));
  };
  std::string log;
  Executor exact;
  Executor rough({.log = {[&](LogLevel, std::string_view line) { log += line; }},
                  .precision = Precision::bfloat16});
  const std::vector<Tensor> expected = roots(exact);
  const float difference = error(roots(rough), expected);
  CHECK(difference > 1e-5);
  CHECK(difference < 1e-2);
  CHECK(same_bits(roots(exact), expected));

  const std::string name = rough.profile().product_kernel;
  CHECK(name.starts_with("bfloat16 on "));
  CHECK(exact.profile().product_kernel.starts_with("float32 on "));
  std::ostringstream report;
  report << rough.profile();
  for (const std::string& text : {log, report.str(), to_json(rough.profile())}) {
    CHECK_MESSAGE(text.find(name) != std::string::npos, text);
  }
}

TEST_CASE("products of two values, and K-FAC's algebra, ignore the precision") {
  const auto run = [](Precision precision) {
    Executor executor({.precision = precision});
    ParameterSet parameters;
    // Rounding changes no factor of this layer's own products.
    const Parameter weight = parameters.add("weight", {9, 20}, init::constant(0.5F));
    Kfac kfac(executor, parameters);
    Graph graph(executor);
    const Expr y = linear(graph.constant(rounded(random_tensor({1, 20}, 1))), weight);
    sum(y * graph.constant(rounded(random_tensor({1, 9}, 2)))).backward();
    kfac.precondition(1, Kfac::kLearningRate);
    const Expr x = graph.constant(random_tensor({20, 20}, 3));
    return std::vector{weight.grad(), matmul(x, x).value()};
  };
  CHECK(same_bits(run(Precision::bfloat16), run(Precision::float32)));
}

}  // namespace copse
