// Highway compiles this file once per instruction set, and picks one at run time.

#include "bench/peak.h"

#include <benchmark/benchmark.h>

// These targets are left out because their vectors have no fixed size, and so cannot form an array.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/peak.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

std::int64_t run_chains() {
  // Enough chains to hide the latency of every unit, and few enough to stay in registers.
  constexpr int kChains = HWY_ARCH_ARM_A64 ? 24 : 12;
  constexpr int kRounds = 10000;
  const hn::ScalableTag<float> floats;

  // Hidden from the compiler, which could otherwise fold the chains.
  static const volatile float half = 0.5F;
  const auto factor = hn::Set(floats, half);
  hn::Vec<decltype(floats)> chains[kChains];
  for (auto& chain : chains) chain = hn::Set(floats, half);

  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
    for (auto& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }

  auto total = hn::Zero(floats);
  for (const auto& chain : chains) total = total + chain;
  benchmark::DoNotOptimize(hn::GetLane(hn::SumOfLanes(floats, total)));
  return std::int64_t{2} * kChains * kRounds * hn::Lanes(floats);
}

}  // namespace bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bench {

HWY_EXPORT(run_chains);

std::int64_t saturate_multiply_add() { return HWY_DYNAMIC_DISPATCH(run_chains)(); }

}  // namespace bench
#endif
