// The kernels for bfloat16 instructions. Highway compiles this file once per instruction set: the
// real instructions go with AVX-512, and their models with the set that every processor has.

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include "devices/cpu/kernels.h"
#include "devices/cpu/portable/moves.h"
#include "devices/cpu/prefetch.h"
#include "devices/cpu/processor.h"
#include "devices/cpu/simd/amx_tiles.h"
#include "devices/cpu/simd/targets.h"
#include "runtime/support/buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/bfloat16_products.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_STATIC_TARGET
HWY_BEFORE_NAMESPACE();
namespace copse::detail::cpu::HWY_NAMESPACE {
namespace {

// clang-format off
#include "devices/cpu/simd/vectors.inc"
#include "devices/cpu/simd/register_tile.inc"
#include "devices/cpu/simd/factors.inc"
#include "devices/cpu/simd/products.inc"
#include "devices/cpu/simd/amx_products.inc"
// clang-format on

#if HWY_TARGET == HWY_AVX3
/// Adds the dot product of two pairs of bfloat16 to each lane of a sum. Highway 1.0 lacks it.
struct DotPairs {
  static HWY_INLINE Vector apply(Vector a, Vector b, Vector sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#endif

#if HWY_TARGET == HWY_STATIC_TARGET
/// Like the instruction, it takes the upper halves first.
struct ModelledDotPairs {
  static HWY_INLINE Vector apply(Vector a, Vector b, Vector sum) {
    return hn::MulAdd(lower(a), lower(b), hn::MulAdd(upper(a), upper(b), sum));
  }
  static HWY_INLINE Vector upper(Vector pairs) { return upper_half(hn::BitCast(kWords, pairs)); }
  static HWY_INLINE Vector lower(Vector pairs) {
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::BitCast(kWords, pairs)));
  }
};
#endif

}  // namespace

#if HWY_TARGET == HWY_AVX3
const ProductKernels* pair_products() {
  static const VectorProducts<Paired, DotPairs> kernels("bfloat16 on AVX512-BF16");
  return &kernels;
}
const ProductKernels* tile_products() {
  static const AmxProducts<AmxTiles> kernels("bfloat16 on AMX");
  return &kernels;
}
#endif

#if HWY_TARGET == HWY_STATIC_TARGET
const ProductKernels& modelled_pair_products() {
  static const VectorProducts<Paired, ModelledDotPairs> kernels("bfloat16 on modelled AVX512-BF16");
  return kernels;
}
const ProductKernels& modelled_tile_products() {
  static const AmxProducts<ModelledAmxTiles> kernels("bfloat16 on modelled AMX");
  return kernels;
}
#endif

}  // namespace copse::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace copse::detail::cpu {

#if HWY_TARGETS & HWY_AVX3
const ProductKernels* avx512_bf16_products() {
  return avx512_kernels() != nullptr && has_avx512_bf16() ? N_AVX3::pair_products() : nullptr;
}
const ProductKernels* amx_products() {
  return avx512_kernels() != nullptr && request_amx() ? N_AVX3::tile_products() : nullptr;
}
#else
const ProductKernels* avx512_bf16_products() { return nullptr; }
const ProductKernels* amx_products() { return nullptr; }
#endif

const ProductKernels& modelled_avx512_bf16_products() {
  return HWY_STATIC_DISPATCH(modelled_pair_products)();
}
const ProductKernels& modelled_amx_products() {
  return HWY_STATIC_DISPATCH(modelled_tile_products)();
}

}  // namespace copse::detail::cpu
#endif
