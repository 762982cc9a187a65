// Activation functions, accurate to a few units in the last place. All return NaN for NaN.

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// `x` within bounds, or NaN.
HWY_INLINE Vector clamp(Vector x, float low, float high) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Min(splat(high), hn::Max(splat(low), x));  // Both pass on a second operand's NaN.
#else
  const Vector raised = hn::IfThenElse(x < splat(low), splat(low), x);
  return hn::IfThenElse(raised > splat(high), splat(high), raised);
#endif
}

/// e^x as `power * (1 + fraction)`, for x from -88 (where the power becomes 0) to 88.
struct Exponential {
  Vector power;
  Vector fraction;
};

/// The power comes out multiplied by 2 to the `Shift`.
template <int Shift = 0>
HWY_INLINE Exponential exponential(Vector x) {
  // Adding this rounds to an integer, and leaves a float's biased exponent in the low bits.
  constexpr float kRounder = 0x1.8p23F + 127 + Shift;
  constexpr float kLog2High = 0x1.62e4p-1F;  // Few bits, so its multiples are exact.
  constexpr float kLog2Low = 0x1.7f7d1cp-20F;
  const Vector biased = hn::MulAdd(x, splat(0x1.715476p0F), splat(kRounder));
  const Vector n = biased - splat(kRounder);
  const Vector r = hn::NegMulAdd(n, splat(kLog2Low), hn::NegMulAdd(n, splat(kLog2High), x));

  // Taylor's series for (e^r - 1 - r) / r^2, in pairs to shorten the dependency chain.
  const Vector r2 = r * r;
  const Vector low = hn::MulAdd(r, splat(1.0F / 6), splat(1.0F / 2));
  const Vector middle = hn::MulAdd(r, splat(1.0F / 120), splat(1.0F / 24));
  const Vector high = hn::MulAdd(r, splat(1.0F / 5040), splat(1.0F / 720));
  const Vector series = hn::MulAdd(hn::MulAdd(high, r2, middle), r2, low);

  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), biased));
  return {hn::BitCast(kFloats, exponent), hn::MulAdd(series, r2, r)};
}

HWY_INLINE Vector exp(Vector x) {
  // Halving the power, then doubling, reaches the largest floats and overflows beyond them.
  const auto [half_power, fraction] = exponential<-1>(clamp(x, -87.5F, 89));
  const Vector half = half_power * (fraction + splat(1));
  return half + half;
}

HWY_INLINE Vector sigmoid(Vector x) {
  // At the upper bound the power is infinite, so the result is 0.
  const auto [power, fraction] = exponential(clamp(hn::Neg(x), -88, 89));
  return splat(1) / hn::MulAdd(power, fraction + splat(1), splat(1));
}

/// e^x - 1, which keeps its precision near zero. It stops growing at 20.
HWY_INLINE Vector bounded_expm1(Vector x) {
  const auto [power, fraction] = exponential(clamp(x, -20, 20));
  return hn::MulAdd(power, fraction, power - splat(1));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector grown = bounded_expm1(x + x);
  return grown / (grown + splat(2));
}

HWY_INLINE Vector log(Vector x) {
  const Vector zero = splat(0);
  const auto ordinary = hn::And(x > zero, x < splat(kInfinity));
  Vector special = hn::IfThenElse(x < zero, splat(std::numeric_limits<float>::quiet_NaN()), x);
  special = hn::IfThenElse(x == zero, splat(-kInfinity), special);
  return hn::IfThenElse(ordinary, hn::Log(kFloats, hn::IfThenElse(ordinary, x, splat(1))), special);
}
