// Loads, stores and loops over vectors. A row's tail goes through the same vector arithmetic as
// its body, so an element's bits never depend on where it falls.

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr std::size_t kLanes = hn::MaxLanes(kFloats);

// A lambda that is not inlined would pass its vectors through memory.
#define COPSE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kFloats, to); }

/// The first `count` lanes, the others zero. Touches no memory beyond them.
HWY_INLINE Vector load_first(const float* from, std::size_t count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#else
  std::array<float, kLanes> lanes{};
  std::copy_n(from, count, lanes.begin());
  return load(lanes.data());
#endif
}

/// Stores the first `count` lanes, which are fewer than all.
HWY_INLINE void store_first(Vector value, float* to, std::size_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(kFloats, count), kFloats, to);
#elif HWY_TARGET == HWY_AVX2
  // AVX2's masked store is microcoded on AMD's processors, and far slower than these three.
  const hn::Half<Floats> four;
  const hn::Half<decltype(four)> two;
  auto rest = hn::LowerHalf(value);
  if ((count & 4U) != 0) {
    hn::StoreU(rest, four, to);
    rest = hn::UpperHalf(four, value);
  }
  if ((count & 2U) != 0) {
    hn::StoreU(hn::LowerHalf(rest), two, to + (count & 4U));
    rest = hn::ShiftRightLanes<2>(four, rest);
  }
  if ((count & 1U) != 0) to[count - 1] = hn::GetLane(rest);
#else
  std::array<float, kLanes> lanes;
  store(value, lanes.data());
  std::copy_n(lanes.begin(), count, to);
#endif
}

/// Vector `v` of a row of `width` elements that ends within its last vector, `Vectors - 1`.
template <std::size_t Vectors>
HWY_INLINE Vector load_part(const float* row, std::size_t v, std::size_t width) {
  if (v + 1 < Vectors || width == Vectors * kLanes) return load(row + v * kLanes);
  return load_first(row + v * kLanes, width - v * kLanes);
}

template <std::size_t Vectors>
HWY_INLINE void store_part(Vector value, float* row, std::size_t v, std::size_t width) {
  if (v + 1 < Vectors || width == Vectors * kLanes) return store(value, row + v * kLanes);
  store_first(value, row + v * kLanes, width - v * kLanes);
}

/// `out[i] = function(in[i]...)`. `out` may be one of the inputs.
template <class Function, class... Float>
HWY_INLINE void map(std::size_t size, float* out, const Function& function, const Float*... in) {
  if (size < kLanes) return store_first(function(load_first(in, size)...), out, size);
  // The last vector overlaps the one before it, which is cheaper than a mask.
  const std::size_t last = size - kLanes;
  const Vector tail = function(load(in + last)...);
  for (std::size_t i = 0; i < last; i += kLanes) store(function(load(in + i)...), out + i);
  store(tail, out + last);
}

struct Same {
  HWY_INLINE Vector operator()(Vector x) const { return x; }
};

/// Folds `term` of a row's elements into each lane, which starts as `identity`. `term` is also
/// given the elements of any `others`, which are as long.
template <class Combine, class Term, class... Float>
HWY_INLINE Vector fold_lanes(std::span<const float> row, float identity, const Combine& combine,
                             const Term& term, const Float*... others) {
  Vector folded = splat(identity);
  std::size_t i = 0;
  for (; i + kLanes <= row.size(); i += kLanes) {
    folded = combine(folded, term(load(&row[i]), load(others + i)...));
  }
  if (const std::size_t rest = row.size() - i; rest > 0) {
    const Vector tail = term(load_first(&row[i], rest), load_first(others + i, rest)...);
    folded = hn::IfThenElse(hn::FirstN(kFloats, rest), combine(folded, tail), folded);
  }
  return folded;
}

/// The sum of those terms. It adds in blocks, since the terms of a long row would be lost in the
/// rounding of one running total.
template <class Term, class... Float>
HWY_INLINE float sum_of(std::span<const float> row, const Term& term, const Float*... others) {
  constexpr std::size_t kBlock = 64 * kLanes;
  const auto add = [](Vector a, Vector b) COPSE_LAMBDA { return a + b; };
  const auto sum_from = [&](std::size_t i) COPSE_LAMBDA {
    const auto block = row.subspan(i, std::min(kBlock, row.size() - i));
    return hn::GetLane(hn::SumOfLanes(kFloats, fold_lanes(block, 0, add, term, others + i...)));
  };
  if (row.size() <= kBlock) return sum_from(0);
  double total = 0;
  for (std::size_t i = 0; i < row.size(); i += kBlock) total += sum_from(i);
  return static_cast<float>(total);
}

/// Calls `function(i)` for i below `Count`, unrolled, so that arrays indexed by i stay in
/// registers.
template <std::size_t Count, class Function>
HWY_INLINE void unrolled(const Function& function) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(function);
    function(Count - 1);
  }
}

/// Calls `function` with `value`, from 1 to `Most`, as a compile-time constant.
template <std::size_t Most, class Function>
HWY_INLINE void with_constant(std::size_t value, const Function& function) {
  if constexpr (Most > 1) {
    if (value < Most) return with_constant<Most - 1>(value, function);
  }
  function(std::integral_constant<std::size_t, Most>{});
}
