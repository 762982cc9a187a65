// The functions of a run of consecutive elements.

using Run = std::span<const float>;

HWY_INLINE float largest_lane(Vector x) {
#if HWY_TARGET == HWY_EMU128  // There Highway 1.0 never gives less than the lowest finite number.
  if (hn::AllTrue(kFloats, x == splat(-kInfinity))) return -kInfinity;
#endif
  return hn::GetLane(hn::MaxOfLanes(kFloats, x));
}

float largest_of(Run run) {
  const auto larger = [](Vector a, Vector b) COPSE_LAMBDA { return maximum(a, b); };
  const Vector folded = fold_lanes(run, -kInfinity, larger, Same());
  if (!hn::AllFalse(kFloats, hn::IsNaN(folded))) return std::numeric_limits<float>::quiet_NaN();
  return largest_lane(folded);
}

/// NaN counts as largest, and the first of equal elements wins.
std::size_t position_of_largest(Run run) {
  const Vector largest = splat(largest_of(run));
  for (std::size_t i = 0;; i += kLanes) {
    const Vector x = load_first(&run[i], std::min(kLanes, run.size() - i));
    const std::intptr_t lane = hn::FindFirstTrue(kFloats, hn::Or(x == largest, hn::IsNaN(x)));
    if (lane >= 0) return i + lane;
  }
}

// Once the best so far are good, nearly every vector can be passed over with one comparison.
void find_top(Run run, std::span<Index> positions) {
  if (positions.empty()) return;
  TopPositions top(run.data(), positions);
  for (std::size_t i = positions.size(); i < run.size(); i += kLanes) {
    const std::size_t end = std::min(i + kLanes, run.size());
    if (end - i == kLanes && hn::AllTrue(kFloats, load(&run[i]) <= splat(top.worst()))) continue;
    for (std::size_t position = i; position < end; ++position) top.offer(position);
  }
  top.sort();
}

/// The largest logit. Unlike `largest_of`, it may pass over NaN.
HWY_INLINE float top_logit(Run logits) {
  const auto max = [](Vector a, Vector b) COPSE_LAMBDA { return hn::Max(a, b); };
  return largest_lane(fold_lanes(logits, -kInfinity, max, Same()));
}

/// The largest logit, and the sum of the exponentials of all after subtracting it.
struct Normaliser {
  HWY_INLINE explicit Normaliser(Run logits)
      : largest(top_logit(logits)),
        total(sum_of(logits, [this](Vector x) COPSE_LAMBDA { return exp(x - splat(largest)); })) {}
  HWY_INLINE Vector probability(Vector x) const { return exp(x - splat(largest)) / splat(total); }

  float largest;
  float total;
};

HWY_INLINE void log_softmax(Run logits, float* out) {
  const Normaliser normaliser(logits);
  const Vector largest = splat(normaliser.largest);
  const Vector log_total = splat(std::log(normaliser.total));
  map(
      logits.size(), out, [&](Vector x) COPSE_LAMBDA { return x - largest - log_total; },
      logits.data());
}

HWY_INLINE void softmax(Run logits, float* out) {
  const Normaliser normaliser(logits);
  map(
      logits.size(), out, [&](Vector x) COPSE_LAMBDA { return normaliser.probability(x); },
      logits.data());
}

/// A softmax of the first `visible` scores. The other weights are zero.
void attention_softmax(Run scores, std::size_t visible, float* out) {
  if (largest_of(scores.first(visible)) == -kInfinity) visible = 0;
  if (visible > 0) softmax(scores.first(visible), out);
  std::fill(out + visible, out + scores.size(), 0.0F);
}

void softmax_gradient(Run y, const float* dy, float* out) {
  const auto times = [](Vector a, Vector b) COPSE_LAMBDA { return a * b; };
  const Vector expected = splat(sum_of(y, times, dy));
  map(
      y.size(), out, [&](Vector p, Vector g) COPSE_LAMBDA { return p * (g - expected); }, y.data(),
      dy);
}

/// Collects numbers whose logarithms are to be added to results, and takes a vector of them at
/// once.
class Logarithms {
 public:
  HWY_INLINE void add_later(float number, float* result) {
    numbers_[count_] = number;
    results_[count_] = result;
    if (++count_ == kLanes) add_all();
  }
  HWY_INLINE void add_all() {
    store(log(load(numbers_.data())), numbers_.data());
    for (std::size_t i = 0; i < count_; ++i) *results_[i] += numbers_[i];
    count_ = 0;
  }

 private:
  std::array<float, kLanes> numbers_{};
  std::array<float*, kLanes> results_;
  std::size_t count_ = 0;
};

HWY_INLINE void cross_entropy(Run logits, std::size_t label, float* out, Logarithms& logarithms) {
  const Normaliser normaliser(logits);
  *out = normaliser.largest - logits[label];
  logarithms.add_later(normaliser.total, out);
}

HWY_INLINE void cross_entropy_gradient(Run logits, std::size_t label, float upstream, float* out) {
  const Normaliser normaliser(logits);
  map(
      logits.size(), out,
      [&](Vector x) COPSE_LAMBDA { return normaliser.probability(x) * splat(upstream); },
      logits.data());
  out[label] -= upstream;
}

/// Shifts and scales a run's elements to a mean of 0 and a variance of 1.
struct Standardiser {
  HWY_INLINE void find_mean(Run run) {
    mean = sum_of(run, Same()) / static_cast<float>(run.size());
  }
  HWY_INLINE void find_scale(Run run, float epsilon) {
    const auto square = [shift = splat(mean)](Vector x)
                            COPSE_LAMBDA { return (x - shift) * (x - shift); };
    scale = 1 / std::sqrt(sum_of(run, square) / static_cast<float>(run.size()) + epsilon);
  }
  HWY_INLINE Vector operator()(Vector x) const { return (x - splat(mean)) * splat(scale); }

  float mean;
  float scale;
};

/// `weight` and `bias` are both null, or neither is.
HWY_INLINE void layer_norm(Run run, Standardiser standard, const float* weight, const float* bias,
                           float* out) {
  if (weight == nullptr) return map(run.size(), out, standard, run.data());
  // Not a fused multiply-add, whose bits would differ from those of separate ops.
  const auto affine = [&](Vector x, Vector w, Vector b)
                          COPSE_LAMBDA { return standard(x) * w + b; };
  map(run.size(), out, affine, run.data(), weight, bias);
}

HWY_INLINE void layer_norm_gradient(Run run, Standardiser standard, const float* dy, float* out) {
  const auto count = static_cast<float>(run.size());
  const auto along = [&](Vector x, Vector g) COPSE_LAMBDA { return standard(x) * g; };
  const Vector mean = splat(sum_of({dy, run.size()}, Same()) / count);
  const Vector slope = splat(sum_of(run, along, dy) / count);
  const auto gradient = [&](Vector x, Vector g) COPSE_LAMBDA {
    return hn::NegMulAdd(standard(x), slope, g - mean) * splat(standard.scale);
  };
  map(run.size(), out, gradient, run.data(), dy);
}

/// One run of a task's first operand.
struct RunOfTask {
  RunOfTask(const RowTask& whole, std::size_t its_row, std::size_t position, std::size_t length)
      : task(whole), row(its_row), index(position), x(task.a[row] + index * length, length) {}

  /// The same run of another operand, or null if the task lacks it.
  const float* in(RowPointers operand) const {
    return operand == nullptr ? nullptr : operand[row] + index * x.size();
  }
  /// Where its result goes, if each run has `count` elements of that.
  template <class T = float>
  T* out(std::size_t count) const {
    return elements<T>(task.out[row]) + index * count;
  }
  float* out() const { return out(x.size()); }
  std::uint32_t word() const { return *task.data_of(row); }
  float number() const { return number_in<float>(task.data_of(row)); }

  const RowTask& task;
  std::size_t row, index;
  Run x;
};

/// Calls `visit(run, its standardiser)` for each run. Each statistic is a long chain of latencies,
/// so it is found for several rows in turn, whose chains the processor then overlaps.
template <class Visit>
HWY_INLINE void for_standardised_runs(const RowTask& task, const Visit& visit) {
  std::array<Standardiser, 8> found;
  for (std::size_t first = 0; first < task.rows; first += found.size()) {
    const std::size_t count = std::min(found.size(), task.rows - first);
    for (std::size_t index = 0; index < task.dims.count; ++index) {
      const auto run = [&, length = task.dims.length](std::size_t i)
                           COPSE_LAMBDA { return RunOfTask(task, first + i, index, length); };
      for (std::size_t i = 0; i < count; ++i) found[i].find_mean(run(i).x);
      for (std::size_t i = 0; i < count; ++i) found[i].find_scale(run(i).x, run(i).number());
      for (std::size_t i = 0; i < count; ++i) visit(run(i), found[i]);
    }
  }
}

void run_runs(RunFunction function, const RowTask& task) {
  using R = const RunOfTask&;
  const std::size_t kept = task.dims.kept;
  const std::size_t rows = task.rows, count = task.dims.count, length = task.dims.length;
  const auto each = [&](const auto& visit) COPSE_LAMBDA {
    // A few classes' logits, say. This copy of the loop is compiled for a part of one vector.
    if (count == 1 && length > 0 && length < kLanes) {
      for (std::size_t row = 0; row < rows; ++row) visit(RunOfTask(task, row, 0, length));
      return;
    }
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t run = 0; run < count; ++run) visit(RunOfTask(task, row, run, length));
    }
  };

  switch (function) {
    case RunFunction::sum:
      return each([](R r) COPSE_LAMBDA { *r.out(1) = sum_of(r.x, Same()); });
    case RunFunction::max:
      return each([](R r) COPSE_LAMBDA { *r.out(1) = largest_of(r.x); });
    case RunFunction::argmax:
      return each([](R r) COPSE_LAMBDA {
        *r.out<Index>(1) = static_cast<Index>(position_of_largest(r.x));
      });
    case RunFunction::topk:
      return each([&](R r) COPSE_LAMBDA { find_top(r.x, {r.out<Index>(kept), kept}); });
    case RunFunction::softmax:
      return each([](R r) COPSE_LAMBDA { softmax(r.x, r.out()); });
    case RunFunction::attention_softmax:
      return each([](R r) COPSE_LAMBDA {
        attention_softmax(r.x, visible_scores(r.word(), r.index, r.x.size()), r.out());
      });
    case RunFunction::log_softmax:
      return each([](R r) COPSE_LAMBDA { log_softmax(r.x, r.out()); });
    case RunFunction::layer_norm:
      return for_standardised_runs(task, [&](R r, Standardiser standard) COPSE_LAMBDA {
        layer_norm(r.x, standard, r.in(task.b), r.in(task.c), r.out());
      });
    case RunFunction::cross_entropy: {
      Logarithms logarithms;
      each([&](R r) COPSE_LAMBDA { cross_entropy(r.x, r.word(), r.out(1), logarithms); });
      return logarithms.add_all();
    }
    case RunFunction::softmax_gradient:
      return each([&](R r) COPSE_LAMBDA { softmax_gradient(r.x, r.in(task.b), r.out()); });
    case RunFunction::layer_norm_gradient:
      return for_standardised_runs(task, [&](R r, Standardiser standard) COPSE_LAMBDA {
        layer_norm_gradient(r.x, standard, r.in(task.b), r.out());
      });
    case RunFunction::cross_entropy_gradient:
      return each([&](R r) COPSE_LAMBDA {
        cross_entropy_gradient(r.x, r.word(), *task.b[r.row], r.out());
      });
  }
}
