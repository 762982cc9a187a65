// The rarer functions of one or two vectors. All return NaN for NaN.

HWY_INLINE Vector minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
}
HWY_INLINE Vector maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b);
}
HWY_INLINE Vector truth(hn::Mask<Floats> holds) { return hn::IfThenElseZero(holds, splat(1)); }

/// `fast` for the lanes that are `ordinary`, and the function's scalar definition for the others.
HWY_INLINE Vector or_scalar(ElementFunction function, Vector a, Vector b, hn::Mask<Floats> ordinary,
                            Vector fast) {
  if (hn::AllTrue(kFloats, ordinary)) return fast;
  std::array<float, kLanes> left, right, chosen, results;
  store(a, left.data());
  store(b, right.data());
  store(truth(ordinary), chosen.data());
  store(fast, results.data());
  for (std::size_t i = 0; i < kLanes; ++i) {
    if (chosen[i] == 0) results[i] = apply(function, left[i], right[i]);
  }
  return load(results.data());
}

/// Likewise for a function of one operand. `fast` is given only ordinary values.
template <class Fast>
HWY_INLINE Vector or_scalar(ElementFunction function, Vector x, hn::Mask<Floats> ordinary,
                            const Fast& fast) {
  return or_scalar(function, x, x, ordinary, fast(hn::IfThenElseZero(ordinary, x)));
}

/// The base must be positive, and both must be finite. It computes in double precision, since a
/// large power magnifies the error of the logarithm.
HWY_INLINE Vector positive_pow(Vector base, Vector power) {
  constexpr hn::ScalableTag<double> kDoubles;
  constexpr hn::Rebind<float, decltype(kDoubles)> kAsMany;
  std::array<float, kLanes> bases, powers;
  store(base, bases.data());
  store(power, powers.data());
  for (std::size_t i = 0; i < kLanes; i += hn::MaxLanes(kDoubles)) {
    const auto widened = [&](const float& first) COPSE_LAMBDA {
      return hn::PromoteTo(kDoubles, hn::LoadU(kAsMany, &first));
    };
    const auto bound = hn::Set(kDoubles, 200);  // Beyond it, a float is 0 or infinite anyway.
    const auto exponent = widened(powers[i]) * hn::Log(kDoubles, widened(bases[i]));
    const auto result = hn::Exp(kDoubles, hn::Clamp(exponent, hn::Neg(bound), bound));
    hn::StoreU(hn::DemoteTo(kAsMany, result), kAsMany, &bases[i]);
  }
  return load(bases.data());
}

HWY_INLINE Vector pow(Vector base, Vector power) {
  const auto is_square = power == splat(2);
  if (hn::AllTrue(kFloats, is_square)) return base * base;
  const Vector size = hn::Abs(base), half = power * splat(0.5F);
  const auto finite = hn::And(size < splat(kInfinity), hn::Abs(power) < splat(kInfinity));
  const auto is_real = hn::Or(base > splat(0), hn::And(base < splat(0), hn::Floor(power) == power));
  const auto ordinary = hn::And(finite, is_real);
  Vector result =
      positive_pow(hn::IfThenElse(ordinary, size, splat(1)), hn::IfThenElseZero(ordinary, power));
  result = hn::IfThenElse(hn::Floor(half) == half, result, hn::CopySignToAbs(result, base));
  // Highway's demotion stops at the largest float on some targets.
  const auto in_range = hn::Abs(result) < splat(std::numeric_limits<float>::max());
  return hn::IfThenElse(
      is_square, base * base,
      or_scalar(ElementFunction::pow, base, power, hn::And(ordinary, in_range), result));
}

/// Highway's sine and cosine are accurate only up to this angle.
constexpr float kLargestAngle = 39000;

HWY_INLINE Vector sin(Vector x) {
  return or_scalar(ElementFunction::sin, x, hn::Abs(x) <= splat(kLargestAngle),
                   [](Vector angle) COPSE_LAMBDA { return hn::Sin(kFloats, angle); });
}

HWY_INLINE Vector cos(Vector x) {
  return or_scalar(ElementFunction::cos, x, hn::Abs(x) <= splat(kLargestAngle),
                   [](Vector angle) COPSE_LAMBDA { return hn::Cos(kFloats, angle); });
}

HWY_INLINE Vector atan(Vector x) {
  return or_scalar(ElementFunction::atan, x, hn::Abs(x) < splat(kInfinity),
                   [](Vector slope) COPSE_LAMBDA { return hn::Atan(kFloats, slope); });
}

HWY_INLINE Vector log1p(Vector x) {
  return or_scalar(ElementFunction::log1p, x, hn::And(x > splat(-1), x < splat(0x1p100F)),
                   [](Vector excess) COPSE_LAMBDA { return hn::Log1p(kFloats, excess); });
}

/// It is accurate to 3e-7, and uses formula 26.2.17 of Abramowitz and Stegun.
HWY_INLINE Vector normal_cdf(Vector x) {
  const Vector t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.2316419F), splat(1));
  Vector series = splat(1.330274429F);
  for (const float next : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F}) {
    series = hn::MulAdd(series, t, splat(next));
  }
  const Vector tail =
      exp(x * x * splat(-0.5F)) * splat(static_cast<float>(kNormalPeak)) * series * t;
  return hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

HWY_INLINE Vector gelu_slope(Vector x) {
  const Vector density = exp(x * x * splat(-0.5F)) * splat(static_cast<float>(kNormalPeak));
  return hn::MulAdd(x, density, normal_cdf(x));
}
