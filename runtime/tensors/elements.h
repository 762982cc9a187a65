#pragma once

// How each dtype is held, and how its elements convert.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include <copse/dtype.h>

#include "runtime/support/portable.h"

namespace copse::detail {

/// Memory is counted in floats, whatever it holds. An element of a wide dtype takes two, and
/// starts at an even one.
constexpr bool is_wide(DType dtype) { return dtype == DType::float64 || dtype == DType::int64; }
constexpr std::uint32_t floats_per_element(DType dtype) { return is_wide(dtype) ? 2 : 1; }

/// A tensor holds these in two bytes. Within a graph they are floats of the same value.
constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

/// Calls `visit` with a zero of the type that `dtype` is held as.
template <class Visit>
decltype(auto) with_element(DType dtype, const Visit& visit) {
  if (dtype == DType::float64) return visit(double{});
  if (dtype == DType::int64) return visit(Index{});
  return visit(float{});
}

template <Element T>
COPSE_PORTABLE T* elements(float* memory) {
  return reinterpret_cast<T*>(memory);
}
template <Element T>
COPSE_PORTABLE const T* elements(const float* memory) {
  return reinterpret_cast<const T*>(memory);
}

/// The nearest value that float16 has.
#ifdef __CUDACC__
COPSE_PORTABLE float round_to_half(float x) { return __half2float(__float2half_rn(x)); }
#else
float round_to_half(float x);
#endif

/// Likewise for bfloat16, which is the upper half of a float32.
COPSE_PORTABLE float round_to_bfloat16(float x) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  bits = std::isnan(x) ? 0x7FC00000U : (bits + 0x7FFFU + (bits >> 16U & 1U)) & 0xFFFF0000U;
  std::memcpy(&x, &bits, sizeof x);
  return x;
}

/// `x` as an element of `dtype`, which is held as `To`. A real that no integer can hold becomes the
/// least one.
template <Element To, Element From>
COPSE_PORTABLE To convert(From x, DType dtype) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    return std::abs(x) < From{0x1p63} ? static_cast<To>(x) : std::numeric_limits<To>::min();
  } else if constexpr (std::is_same_v<To, float>) {
    if (dtype == DType::boolean) return x != 0 ? 1.0F : 0.0F;
    if (dtype == DType::bfloat16) return round_to_bfloat16(static_cast<float>(x));
    return dtype == DType::float16 ? round_to_half(static_cast<float>(x)) : static_cast<float>(x);
  } else {
    return static_cast<To>(x);
  }
}

/// The data of an `Op::full`: two floats' worth of elements of `dtype`, all equal to `value`.
inline std::array<std::uint32_t, 2> fill_pattern(Scalar value, DType dtype) {
  return with_element(dtype, [&]<class T>(T) {
    std::array<T, sizeof(std::uint64_t) / sizeof(T)> pattern;
    pattern.fill(is_floating(value.dtype()) ? convert<T>(value.real(), dtype)
                                            : convert<T>(value.integer(), dtype));
    return std::bit_cast<std::array<std::uint32_t, 2>>(pattern);
  });
}

/// The element that a `fill_pattern` holds.
template <Element T>
COPSE_PORTABLE T number_in(const std::uint32_t* pattern) {
  T number;
  std::memcpy(&number, pattern, sizeof number);
  return number;
}

}  // namespace copse::detail
