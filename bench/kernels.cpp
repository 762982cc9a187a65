// The host's kernels on one core, for each instruction set that it has, beside its peak.

#include "devices/cpu/kernels.h"

#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "bench/hand_over.h"
#include "bench/initial_weights.h"
#include "bench/peak.h"
#include "devices/cpu/packing.h"
#include "runtime/support/float_mode.h"

namespace bench {
namespace {

using namespace copse::detail;
using namespace copse::detail::cpu;

// The inner cell of a binary tree-LSTM with a state of 150.
constexpr std::size_t kInputs = 300;
constexpr std::size_t kOutputs = 750;

std::vector<float> some_values(std::size_t size) {
  return initial_weights("values", static_cast<std::int64_t>(size), 1);
}

/// A matrix and the addresses of its rows.
struct Rows {
  Rows(std::size_t count, std::size_t width) : values(count * width) {
    std::ranges::copy(some_values(values.size()), values.data());
    for (std::size_t row = 0; row < count; ++row) pointers.push_back(values.data() + row * width);
  }

  Buffer values;
  std::vector<float*> pointers;
};

void report_rate(benchmark::State& state, const char* name, std::size_t per_iteration) {
  state.counters[name] = {static_cast<double>(per_iteration),
                          benchmark::Counter::kIsIterationInvariantRate};
}

void peak(benchmark::State& state) {
  std::int64_t flops = 0;
  while (state.KeepRunning()) flops = saturate_multiply_add();
  report_rate(state, "flops", flops);
}

void product(benchmark::State& state, const ProductKernels* kernels) {
  const std::size_t rows = state.range();
  const Rows x(rows, kInputs);
  const Rows bias(1, kOutputs);
  const Rows out(rows, kOutputs);
  const std::vector<float> weight = some_values(kOutputs * kInputs);
  PackedMatrix packed(*kernels, kOutputs, kInputs, false);
  const Buffer scratch = Buffer::zeros(kernels->product_scratch(rows, kInputs));
  packed.pack(weight.data(), 0, kOutputs);
  const InputPart input{x.pointers.data(), kInputs};
  const ProductTask task{.rows = rows,
                         .next_rows = 0,
                         .inputs = {&input, 1},
                         .depth = kInputs,
                         .columns = kOutputs,
                         .weight = weight.data(),
                         .transposed = false,
                         .panels = packed.panels().data(),
                         .bias = bias.values.data(),
                         .first_column = 0,
                         .last_column = kOutputs,
                         .out = out.values.data(),
                         .scratch = scratch.data()};
  while (state.KeepRunning()) kernels->product(task);
  report_rate(state, "flops", 2 * rows * kInputs * kOutputs);
}

void outer_product(benchmark::State& state, const ProductKernels* kernels) {
  const std::size_t rows = state.range();
  const Rows x(rows, kInputs);
  const Rows upstream(rows, kOutputs);
  const Buffer gradient = Buffer::zeros(kOutputs * kInputs);
  const Buffer scratch = Buffer::zeros(kernels->outer_scratch(rows, kInputs));
  const InputPart input{x.pointers.data(), kInputs};
  const OuterTask task{.rows = rows,
                       .upstream = upstream.pointers.data(),
                       .inputs = {&input, 1},
                       .columns = kInputs,
                       .first_output = 0,
                       .last_output = kOutputs,
                       .gradient = gradient.data(),
                       .scratch = scratch.data()};
  while (state.KeepRunning()) kernels->outer_product(task);
  report_rate(state, "flops", 2 * rows * kInputs * kOutputs);
}

void activation(benchmark::State& state, const Kernels* kernels, Op op) {
  constexpr std::size_t kRows = 16;
  const std::size_t width = state.range();
  const Rows x(kRows, width);
  const Rows out(kRows, width);
  const RowTask task{
      .rows = kRows, .width = width, .out = out.pointers.data(), .a = x.pointers.data()};
  while (state.KeepRunning()) kernels->map(info(op).computation.element, task);
  report_rate(state, "elements", kRows * width);
}

void packing(benchmark::State& state, const ProductKernels* kernels) {
  const std::vector<float> weight = some_values(kOutputs * kInputs);
  PackedMatrix packed(*kernels, kOutputs, kInputs, state.range() != 0);
  while (state.KeepRunning()) packed.pack(weight.data(), 0, kOutputs);
  report_rate(state, "elements", weight.size());
}

auto* add_case(const std::string& name, auto function, const auto* kernels, auto... arguments) {
  const std::string full_name = name + "/" + kernels->name();
  return benchmark::RegisterBenchmark(full_name.c_str(), function, kernels, arguments...);
}

void register_products(const ProductKernels* kernels) {
  add_case("product", product, kernels)->ArgName("rows")->ArgsProduct({{1, 2, 8, 32, 192}});
  add_case("outer_product", outer_product, kernels)->ArgName("rows")->ArgsProduct({{8, 32, 192}});
  add_case("pack", packing, kernels)->ArgName("transposed")->DenseRange(0, 1);
}

void register_kernels(const Kernels* kernels) {
  register_products(&kernels->products(copse::Precision::float32));
  register_products(&kernels->products(copse::Precision::bfloat16));
  for (const Op op : {Op::sigmoid, Op::tanh, Op::exp, Op::relu}) {
    add_case(info(op).name, activation, kernels, op)->ArgName("width")->ArgsProduct({{64, 150}});
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace copse::detail;
  using namespace copse::detail::cpu;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  benchmark::RegisterBenchmark("peak", bench::peak);
  bench::register_hand_overs();
  for (const Kernels* kernels : {avx512_kernels(), avx2_kernels(), &baseline_kernels()}) {
    if (kernels != nullptr) bench::register_kernels(kernels);
  }
  for (const ProductKernels* kernels : {amx_products(), avx512_bf16_products()}) {
    if (kernels != nullptr) bench::register_products(kernels);
  }
  const KernelFloatMode as_in_the_executor;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
