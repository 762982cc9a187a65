// Highway compiles this file once per instruction set, each time in a namespace of its own. The
// `.inc` files hold the kernels, apart from those of products.cpp.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "devices/cpu/portable/plain_rows.h"
#include "devices/cpu/portable/top_positions.h"
#include "devices/cpu/simd/targets.h"
#include "runtime/ir/dropout_mask.h"
#include "runtime/ir/long_sums.h"
#include "runtime/ir/scalar_maths.h"
#include "runtime/support/buffer.h"
#include "runtime/tensors/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/tuned_kernels.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace copse::detail::cpu::HWY_NAMESPACE {

// In products.cpp.
const ProductKernels& products(Precision precision);
void matmul(const MatmulTask& task);

namespace {

// clang-format off
#include "devices/cpu/simd/vectors.inc"
#include "devices/cpu/simd/activations.inc"
#include "devices/cpu/simd/functions.inc"
#include "devices/cpu/simd/maps.inc"
#include "devices/cpu/simd/runs.inc"
#include "devices/cpu/simd/lists.inc"
#include "devices/cpu/simd/updates.inc"
// clang-format on

class TunedKernels final : public Kernels {
  const char* name() const override { return hwy::TargetName(HWY_TARGET); }
  const ProductKernels& products(Precision precision) const override {
    return HWY_NAMESPACE::products(precision);
  }
  void copy(const RowTask& task) const override { map_rows(task, Same()); }
  void expand(const RowTask& task) const override { run_expand(task); }
  void convert(const RowTask& task) const override { run_convert(task); }
  void map(ElementFunction function, const RowTask& task) const override {
    run_map(function, task);
  }
  void where(const RowTask& task) const override { run_where(task); }
  void runs(RunFunction function, const RowTask& task) const override { run_runs(function, task); }
  void list(ElementFunction combine, const ListTask& task) const override {
    run_list(combine, task);
  }
  void matmul(const MatmulTask& task) const override { HWY_NAMESPACE::matmul(task); }
  [[gnu::flatten]] void dropout_mask(const std::uint32_t* data,
                                     std::span<float> out) const override {
    MaskDraws(data).fill(out);
  }
  double squared_norm(std::span<const float> values) const override {
    return run_squared_norm(values);
  }
  void update(const UpdateTask& task) const override { run_update(task); }
};

}  // namespace

const Kernels* kernels() {
  static const TunedKernels instance;
  return &instance;
}

}  // namespace copse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace copse::detail::cpu {
namespace {

const Kernels* if_supported(std::int64_t target, const Kernels* (*kernels)()) {
  return kernels != nullptr && (hwy::SupportedTargets() & target) != 0 ? kernels() : nullptr;
}

}  // namespace

const Kernels* avx512_kernels() { return if_supported(HWY_AVX3, HWY_CHOOSE_AVX3(kernels)); }
const Kernels* avx2_kernels() { return if_supported(HWY_AVX2, HWY_CHOOSE_AVX2(kernels)); }
const Kernels& baseline_kernels() { return *HWY_STATIC_DISPATCH(kernels)(); }

}  // namespace copse::detail::cpu
#endif
