// The product kernels, which take long to compile and so have a file of their own. Highway compiles
// it once per instruction set, like tuned_kernels.cpp, which calls it.

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include "devices/cpu/kernels.h"
#include "devices/cpu/portable/moves.h"
#include "devices/cpu/prefetch.h"
#include "devices/cpu/simd/targets.h"
#include "runtime/support/buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/products.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace copse::detail::cpu::HWY_NAMESPACE {
namespace {

// clang-format off
#include "devices/cpu/simd/vectors.inc"
#include "devices/cpu/simd/register_tile.inc"
#include "devices/cpu/simd/factors.inc"
#include "devices/cpu/simd/products.inc"
#include "devices/cpu/simd/matmul.inc"
// clang-format on

std::string target_name() {
  return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
}

}  // namespace

const ProductKernels& products(Precision precision) {
  static const VectorProducts<Exact, MultiplyAdd> exact("float32 on " + target_name());
  static const VectorProducts<Rounded, MultiplyAdd> rounded("bfloat16 on " + target_name());
  if (precision == Precision::bfloat16) return rounded;
  return exact;
}

void matmul(const MatmulTask& task) { run_matmul(task); }

}  // namespace copse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
