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

constexpr float kInverseLog2 = 0x1.715476p0F;
constexpr float kLog2High = 0x1.62e4p-1F;  // Few bits, so its multiples are exact.
constexpr float kLog2Low = 0x1.7f7d1cp-20F;

/// The integer `n` nearest to `x * scale`, and 2 to the `n + shift`. That power is 0 at an exponent
/// of -127, and infinite at 128.
struct PowerOfTwo {
  HWY_INLINE PowerOfTwo(Vector x, float scale, float shift) {
    // Adding this rounds to an integer, and leaves a float's biased exponent in the low bits.
    const Vector rounder = splat(0x1.8p23F + 127 + shift);
    const Vector biased = hn::MulAdd(x, splat(scale), rounder);
    n = biased - rounder;
    power = hn::BitCast(kFloats,
                        hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), biased)));
  }

  Vector n, power;
};

/// e^x as `power * (1 + fraction)`, for x from -88 (where the power becomes 0) to 88.
struct Exponential {
  Vector power;
  Vector fraction;
};

/// The power comes out multiplied by 2 to the `shift`.
HWY_INLINE Exponential exponential(Vector x, float shift = 0) {
  const auto [n, power] = PowerOfTwo(x, kInverseLog2, shift);
  const Vector r = hn::NegMulAdd(n, splat(kLog2Low), hn::NegMulAdd(n, splat(kLog2High), x));

  // Taylor's series for (e^r - 1 - r) / r^2, in pairs to shorten the dependency chain.
  const Vector r2 = r * r;
  const Vector low = hn::MulAdd(r, splat(1.0F / 6), splat(1.0F / 2));
  const Vector middle = hn::MulAdd(r, splat(1.0F / 120), splat(1.0F / 24));
  const Vector high = hn::MulAdd(r, splat(1.0F / 5040), splat(1.0F / 720));
  const Vector series = hn::MulAdd(hn::MulAdd(high, r2, middle), r2, low);
  return {power, hn::MulAdd(series, r2, r)};
}

HWY_INLINE Vector exp(Vector x) {
  // Halving the power, then doubling, reaches the largest floats and overflows beyond them.
  const auto [half_power, fraction] = exponential(clamp(x, -87.5F, 89), -1);
  const Vector half = half_power * (fraction + splat(1));
  return half + half;
}

/// e^x - 1, which keeps its precision near zero. It stops growing at 20.
HWY_INLINE Vector bounded_expm1(Vector x) {
  const auto [power, fraction] = exponential(clamp(x, -20, 20));
  return hn::MulAdd(power, fraction, power - splat(1));
}

// The next two must divide anyway, so they take e^r as a quotient, which is shorter than the
// series. It is the Pade approximant P(r) / P(-r), where P(r) = 1 + r/2 + r^2/10 + r^3/120.

// With e^-x = power * e^-r, this is P(r) / (P(r) + power * P(-r)).
HWY_INLINE Vector sigmoid(Vector x) {
  x = clamp(x, -89, 88);
  const auto [n, power] = PowerOfTwo(x, -kInverseLog2, 0);
  const Vector r = hn::MulAdd(n, splat(kLog2Low), hn::MulAdd(n, splat(kLog2High), x));
  const Vector r2 = r * r;
  const Vector even = hn::MulAdd(r2, splat(1.0F / 10), splat(1));
  const Vector odd_over_r = hn::MulAdd(r2, splat(1.0F / 120), splat(1.0F / 2));
  const Vector p = hn::MulAdd(r, odd_over_r, even);
  return p / hn::MulAdd(power, hn::NegMulAdd(r, odd_over_r, even), p);
}

// With e^2x = 2 * half_power * e^2r, this is (e^2x - 1) / (e^2x + 1). P(-2r) is written as P(2r)
// less twice its odd part, so that nothing cancels near zero.
HWY_INLINE Vector tanh(Vector x) {
  x = clamp(x, -10, 10);
  const auto [n, half_power] = PowerOfTwo(x, 2 * kInverseLog2, -1);
  // One step will do for the remainder, since tanh is flat where n is large.
  const Vector r = hn::NegMulAdd(n, splat((kLog2High + kLog2Low) / 2), x);
  const Vector r2 = r * r;
  const Vector odd = hn::MulAdd(r * splat(8.0F / 120), r2, r);
  const Vector p = hn::MulAdd(r2, splat(4.0F / 10), splat(1)) + odd;
  return hn::MulAdd(half_power - splat(0.5F), p, odd) /
         hn::MulSub(half_power + splat(0.5F), p, odd);
}

HWY_INLINE Vector log(Vector x) {
  const Vector zero = splat(0);
  const auto ordinary = hn::And(x > zero, x < splat(kInfinity));
  Vector special = hn::IfThenElse(x < zero, splat(std::numeric_limits<float>::quiet_NaN()), x);
  special = hn::IfThenElse(x == zero, splat(-kInfinity), special);
  return hn::IfThenElse(ordinary, hn::Log(kFloats, hn::IfThenElse(ordinary, x, splat(1))), special);
}
