// The rarer functions of one or two vectors. All return NaN for NaN.

HWY_INLINE Vector minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
}
HWY_INLINE Vector maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b);
}
HWY_INLINE Vector truth(hn::Mask<Floats> holds) { return hn::IfThenElseZero(holds, splat(1)); }

/// `fast` of the lanes that are `ordinary`, and the function's scalar definition for the others.
template <class Fast>
HWY_INLINE Vector or_scalar(ElementFunction function, Vector x, hn::Mask<Floats> ordinary,
                            const Fast& fast) {
  const Vector result = fast(hn::IfThenElseZero(ordinary, x));
  if (hn::AllTrue(kFloats, ordinary)) return result;
  std::array<float, kLanes> lanes;
  store(x, lanes.data());
  for (float& lane : lanes) lane = apply(function, lane, lane);
  return hn::IfThenElse(ordinary, result, load(lanes.data()));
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
  const Vector tail = exp(x * x * splat(-0.5F)) * splat(0.3989422804F) * series * t;
  return hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}
