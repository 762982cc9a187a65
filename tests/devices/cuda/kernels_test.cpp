// Each op on the GPU, against PyTorch's figures and the CPU's reference.

#include <functional>

#include "tests/devices/cuda/on_gpu.h"
#include "tests/ops/op_trial.h"
#include "tests/support/errors.h"
#include "tests/support/long_sums.h"
#include "tests/support/rounded_layer.h"

namespace copse {
namespace {

using Function = std::function<Expr(Expr)>;

/// The values of `samples` calls, and then the gradient of the table that their inputs came from.
std::vector<Tensor> outcome(Executor& executor, const Shape& shape, Index samples,
                            const Function& f) {
  ParameterSet parameters;
  const Parameter table = parameters.add("table", {samples, shape.size()}, init::uniform(1));
  Graph graph(executor);
  graph.set_random_step(3);
  std::vector<Expr> results;
  std::vector<Expr> losses;
  for (Index i = samples; i-- > 0;) {
    graph.begin_sample(static_cast<std::uint32_t>(i));
    results.push_back(to(f(reshape(graph.lookup(table, i), shape)), DType::float32));
    losses.push_back(
        sum(results.back() * graph.constant(random_tensor(results.back().shape(), i))));
  }
  sum(losses).backward();
  std::vector<Tensor> found = values_of(results);
  found.push_back(table.grad());
  return found;
}

Expr random_indices(Expr beside, Index count, Index limit) {
  std::vector<Index> indices(count);
  for (Index i = 0; i < count; ++i) indices[i] = (i * i + 3) % limit;
  return beside.graph().constant(Tensor({count}, indices));
}

}  // namespace

TEST_CASE("every op has PyTorch's values and gradients") {
  if (!has_gpu()) return;
  Executor executor(on_gpu());
  for (const OpCase& op : in_both_precisions()) {
    if (!op.expected) continue;
    INFO(op.label);
    Trial trial(executor, op);
    check_agree({values_of(trial.results).front()}, {op.expected->result}, op.precision);
    check_agree(trial.gradients({op.expected->upstream}), op.expected->gradients, op.precision);
  }
}

TEST_CASE("every op, fused or not, matches the unbatched reference") {
  if (!has_gpu()) return;
  Executor oracle(oracle_options());
  for (const bool fusion : {true, false}) {
    Executor executor(on_gpu({.fusion = fusion}));
    for (const OpCase& op : in_both_precisions()) {
      INFO(op.label, ", fusion: ", fusion);
      Trial plain(oracle, op);
      const std::vector<Tensor> gradients = plain.gradients(), values = values_of(plain.results);
      for (int way = 0; way < (fusion ? 4 : 1); ++way) {
        CAPTURE(way);
        Trial tried(executor, op, kSamples, way);
        check_agree(tried.gradients(), gradients, op.precision);
        check_agree(values_of(tried.results), values, op.precision);
      }
    }
  }
}

// The sizes cross each limit: a lane, a warp, a block, a row cut into parts, and shared memory.
TEST_CASE("kernels hold for every shape of grid") {
  if (!has_gpu()) return;
  const std::vector<std::pair<const char*, Function>> functions{
      {"chain", [](Expr x) { return tanh(x) * sigmoid(x + 1) + relu(x); }},
      {"slices",
       [](Expr x) {
         const auto [a, b] = split<2>(reshape(tanh(x), {-1}));
         return cat({b * a, exp(a)});
       }},
      {"softmax", [](Expr x) { return softmax(x * 4) + log_softmax(x); }},
      {"loss", [](Expr x) { return cross_entropy(reshape(x, {-1}), 1); }},
      {"reductions",
       [](Expr x) { return mean(x, -1) + max(x, -1) + to(argmax(x, -1), DType::float32); }},
      {"float64",
       [](Expr x) { return sin(softmax(to(x, DType::float64))) + to(x < 0, DType::float64); }},
      {"transpose", [](Expr x) { return transpose(x, 0, 1); }},
      {"broadcast",
       [](Expr x) {
         return x * slice(x, 0, 0, 1) + reshape(mean(x, -1), {2, 1});
       }},
      {"indices", [](Expr x) { return index_select(x, 1, random_indices(x, 70, x.shape()[1])); }},
      {"dropout", [](Expr x) { return dropout(x, 0.3F); }},
      {"matmul",
       [](Expr x) { return matmul(x, transpose(x, 0, 1)) / static_cast<float>(x.shape()[1]); }}};
  Executor executor(on_gpu());
  Executor oracle(oracle_options());
  for (const auto [width, samples] : std::vector<std::array<Index, 2>>{
           {1, 1}, {3, 300}, {17, 5}, {33, 40}, {129, 3}, {700, 2}, {20'001, 1}}) {
    for (const auto& [name, f] : functions) {
      const std::string label = std::string(name) + " at " + std::to_string(width);
      INFO(label);
      CHECK(error(outcome(executor, {2, width}, samples, f),
                  outcome(oracle, {2, width}, samples, f)) < 2e-5);
    }
  }
}

TEST_CASE("lists of any length add up, beside short ones too") {
  if (!has_gpu()) return;
  const auto run = [](Executor& executor, Index width, Index terms) {
    const Parameter table("table", random_tensor({terms, width}, 1));
    Graph graph(executor);
    std::vector<Expr> rows;
    for (Index i = 0; i < terms; ++i) rows.push_back(graph.lookup(table, i));
    return values_of(
        std::array{sum(rows), sum(std::span(rows).first(2)), attention(rows[0], rows, rows)});
  };
  Executor executor(on_gpu());
  Executor oracle(oracle_options());
  for (const auto [width, terms] :
       std::vector<std::array<Index, 2>>{{1, 9000}, {5, 700}, {40, 3}, {300, 100}}) {
    CAPTURE(width);
    CHECK(error(run(executor, width, terms), run(oracle, width, terms)) < 1e-5);
  }
}

TEST_CASE("long sums keep float32's precision") {
  if (!has_gpu()) return;
  Executor executor(on_gpu());
  Graph graph(executor);
  CHECK(std::abs(sum(graph.full({4'000'000}, 0.1)).item() - 400'000) < 1);
  check_long_sums(executor, 20'000);
}

TEST_CASE("a batch of over 65,535 products") {
  if (!has_gpu()) return;
  constexpr Index kCount = 70'000;
  const Function square = [](Expr x) { return matmul(x, x); };
  Executor executor(on_gpu());
  Executor oracle(oracle_options());
  CHECK(error(outcome(executor, {kCount, 2, 2}, 1, square),
              outcome(oracle, {kCount, 2, 2}, 1, square)) < 1e-5);
}

TEST_CASE("dropout draws the CPU's masks, bit for bit") {
  if (!has_gpu()) return;
  const Function drop = [](Expr x) { return dropout(x, 0.5F); };
  Executor executor(on_gpu({.seed = 7}));
  Executor cpu({.seed = 7});
  CHECK(same_bits(outcome(executor, {301}, 9, drop), outcome(cpu, {301}, 9, drop)));
}

TEST_CASE("masked, infinite and missing logits come out as on the CPU") {
  if (!has_gpu()) return;
  const auto run = [](Executor& executor, float odd, Index count) {
    Tensor logits = random_tensor({200}, 1);
    std::fill_n(logits.values().begin() + (200 - count) / 2, count, odd);
    Graph graph(executor);
    const Expr x = graph.constant(logits);
    return values_of(std::array{softmax(x), log_softmax(x), max(x, 0), argmax(x, 0)});
  };
  Executor executor(on_gpu());
  Executor oracle(oracle_options());
  for (const float odd : {-kInfinity, kInfinity, kNaN, 1e30F}) {
    for (const Index count : {1, 199, 200}) {
      INFO(count, " of ", odd);
      check_agree(run(executor, odd, count), run(oracle, odd, count), DType::float32);
    }
  }
}

TEST_CASE("TF32 is used only when it is asked for") {
  if (!has_gpu()) return;
  const Parameter weight("weight", random_tensor({256, 256}, 1));
  const auto run = [&](const ExecutorOptions& options) {
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> results;
    for (int i = 0; i < 128; ++i) {
      results.push_back(linear(graph.constant(random_tensor({256}, i)), weight));
    }
    return values_of(results);
  };
  const std::vector<Tensor> expected = run(oracle_options());
  CHECK(error(run(on_gpu()), expected) < 2e-6);
  const float rough = error(run(on_gpu({.cuda = {.tf32 = true}})), expected);
  CHECK(rough > 2e-5);
  CHECK(rough < 2e-3);
}

TEST_CASE("at bfloat16 the factors of all three products are rounded, and follow updates") {
  if (!has_gpu()) return;
  Executor gpu(on_gpu({.precision = Precision::bfloat16}));
  CHECK(gpu.profile().product_kernel == "bfloat16 on cuBLAS");
  for (const RoundedLayer layer : {RoundedLayer{1, 1, 1}, {7, 31, 5}, {33, 64, 48}, {3, 700, 90}}) {
    INFO(layer.rows, " x ", layer.inputs, " x ", layer.outputs);
    CHECK(error(layer.run(gpu), layer.expected()) < 1e-5);
  }
  CHECK(products_follow_updates(gpu));
}

TEST_CASE("a bad index is refused by name, and no gradient is added") {
  if (!has_gpu()) return;
  Executor executor(on_gpu());
  const Parameter weight("weight", random_tensor({4}, 1));
  for (const bool computed : {false, true}) {
    Graph graph(executor);
    std::vector<Expr> losses;
    for (const Index index : {1, 4, 2}) {
      graph.begin_sample(static_cast<std::uint32_t>(10 + index));
      const Expr given = graph.constant(Tensor({1}, std::vector{index}));
      losses.push_back(
          sum(index_select(graph.parameter(weight), 0, computed ? abs(given) : given)));
    }
    CHECK_FAILS(sum(losses).backward(),
                "index_select: index 4 is outside an axis of extent 4 in sample 14");
    CHECK_FAILS(graph.evaluate(losses), "index 4");
    CHECK(weight.grad() == Tensor(Shape{4}));
    CHECK(losses[0].item() == weight.value()[1]);
  }
}

}  // namespace copse
