// The kernels that work row by row.

template <class Function>
HWY_INLINE void map_rows(const RowTask& task, const Function& function) {
  for (std::size_t row = 0; row < task.rows; ++row) {
    map(task.width, task.out[row], function, task.a[row]);
  }
}

template <class Function>
HWY_INLINE void zip_rows(const RowTask& task, const Function& function) {
  for (std::size_t row = 0; row < task.rows; ++row) {
    map(task.width, task.out[row], function, task.a[row], task.b[row]);
  }
}

/// Calls `function(row, run, its elements)` for each run of the first operand.
template <class Function>
HWY_INLINE void for_runs(const RowTask& task, const Function& function) {
  const RunDims dims = task.attributes.dims.runs();
  for (std::size_t row = 0; row < task.rows; ++row) {
    for (std::size_t run = 0; run < dims.count; ++run) {
      function(row, run, std::span(task.a[row] + run * dims.length, dims.length));
    }
  }
}

float largest_of(std::span<const float> run) {
  const auto larger = [](Vector a, Vector b) COPSE_LAMBDA { return maximum(a, b); };
  const Vector folded =
      fold_lanes(run, -kInfinity, larger, [](Vector x) COPSE_LAMBDA { return x; });
  if (!hn::AllFalse(kFloats, hn::IsNaN(folded))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(hn::MaxOfLanes(kFloats, folded));
}

void log_softmax(std::span<const float> logits, float* out) {
  const Normaliser normaliser(logits);
  const Vector largest = splat(normaliser.largest);
  const Vector log_total = splat(std::log(normaliser.total));
  map(
      logits.size(), out, [&](Vector x) COPSE_LAMBDA { return x - largest - log_total; },
      logits.data());
}

void softmax(std::span<const float> logits, float* out) {
  const Normaliser normaliser(logits);
  map(
      logits.size(), out, [&](Vector x) COPSE_LAMBDA { return normaliser.probability(x); },
      logits.data());
}

void cross_entropy(std::span<const float> logits, std::size_t label, float* out) {
  const Normaliser normaliser(logits);
  *out = std::log(normaliser.total) + (normaliser.largest - logits[label]);
}

void cross_entropy_gradient(std::span<const float> logits, std::size_t label, float upstream,
                            float* out) {
  const Normaliser normaliser(logits);
  map(
      logits.size(), out,
      [&](Vector x) COPSE_LAMBDA { return normaliser.probability(x) * splat(upstream); },
      logits.data());
  out[label] -= upstream;
}

void run_where(const RowTask& task) {
  const auto where = [](Vector a, Vector b, Vector condition)
                         COPSE_LAMBDA { return hn::IfThenElse(condition == splat(0), b, a); };
  for (std::size_t row = 0; row < task.rows; ++row) {
    map(task.width, task.out[row], where, task.a[row], task.b[row], task.c[row]);
  }
}

void run_map(ElementFunction function, const RowTask& task) {
  using V = Vector;
  const V one = splat(1);
  const V zero = splat(0);

  switch (function) {
    case ElementFunction::add:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return a + b; });
    case ElementFunction::subtract:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return a - b; });
    case ElementFunction::multiply:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return a * b; });
    case ElementFunction::divide:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return a / b; });
    case ElementFunction::minimum:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return minimum(a, b); });
    case ElementFunction::maximum:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return maximum(a, b); });
    case ElementFunction::equal:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return truth(a == b); });
    case ElementFunction::less:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return truth(a < b); });
    case ElementFunction::less_equal:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return truth(a <= b); });
    case ElementFunction::pow:
      return plain_map(function, task);
    case ElementFunction::relu:
      return map_rows(task, [&](V x) COPSE_LAMBDA { return hn::IfThenZeroElse(x < zero, x); });
    case ElementFunction::negate:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Neg(x); });
    case ElementFunction::abs:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Abs(x); });
    case ElementFunction::sqrt:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Sqrt(x); });
    case ElementFunction::exp:
      return map_rows(task, [](V x) COPSE_LAMBDA { return exp(x); });
    case ElementFunction::log:
      return map_rows(task, [](V x) COPSE_LAMBDA { return log(x); });
    case ElementFunction::log1p:
      return map_rows(task, [](V x) COPSE_LAMBDA { return log1p(x); });
    case ElementFunction::sin:
      return map_rows(task, [](V x) COPSE_LAMBDA { return sin(x); });
    case ElementFunction::cos:
      return map_rows(task, [](V x) COPSE_LAMBDA { return cos(x); });
    case ElementFunction::atan:
      return map_rows(task, [](V x) COPSE_LAMBDA { return atan(x); });
    case ElementFunction::tanh:
      return map_rows(task, [](V x) COPSE_LAMBDA { return tanh(x); });
    case ElementFunction::sigmoid:
      return map_rows(task, [](V x) COPSE_LAMBDA { return sigmoid(x); });
    case ElementFunction::normal_cdf:
      return map_rows(task, [](V x) COPSE_LAMBDA { return normal_cdf(x); });
    case ElementFunction::tanh_gradient:
      return zip_rows(task, [&](V y, V dy) COPSE_LAMBDA { return dy * hn::NegMulAdd(y, y, one); });
    case ElementFunction::sigmoid_gradient:
      return zip_rows(task, [&](V y, V dy) COPSE_LAMBDA { return dy * y * (one - y); });
    case ElementFunction::relu_gradient:
      return zip_rows(task,
                      [&](V y, V dy) COPSE_LAMBDA { return hn::IfThenZeroElse(y <= zero, dy); });
  }
}

void run_runs(RunFunction function, const RowTask& task) {
  using V = Vector;
  using I = std::size_t;
  using Run = std::span<const float>;

  switch (function) {
    case RunFunction::sum:
      return for_runs(task, [&](I row, I run, Run x) COPSE_LAMBDA {
        task.out[row][run] = sum_of(x, [](V term) COPSE_LAMBDA { return term; });
      });
    case RunFunction::max:
      return for_runs(
          task, [&](I row, I run, Run x) COPSE_LAMBDA { task.out[row][run] = largest_of(x); });
    case RunFunction::softmax:
      return for_runs(task, [&](I row, I run, Run x)
                                COPSE_LAMBDA { softmax(x, task.out[row] + run * x.size()); });
    case RunFunction::log_softmax:
      return for_runs(task, [&](I row, I run, Run x)
                                COPSE_LAMBDA { log_softmax(x, task.out[row] + run * x.size()); });
    case RunFunction::cross_entropy:
      return for_runs(task, [&](I row, I, Run x)
                                COPSE_LAMBDA { cross_entropy(x, task.data[row], task.out[row]); });
    case RunFunction::cross_entropy_gradient:
      return for_runs(task, [&](I row, I, Run x) COPSE_LAMBDA {
        cross_entropy_gradient(x, task.data[row], *task.b[row], task.out[row]);
      });
    case RunFunction::argmax:
      return plain_runs(function, task);
  }
}

/// Adds the terms from left to right.
void add_chain(std::span<const float* const> terms, std::span<float> out) {
  using V = Vector;
  if (terms.empty()) return std::fill(out.begin(), out.end(), 0.0F);
  if (terms.size() == 1 || out.size() < kLanes) {
    std::copy_n(terms.front(), out.size(), out.begin());
    for (std::size_t i = 0; terms.size() > 1 && i < out.size(); ++i) {
      float sum = out[i];
      for (const float* term : terms.subspan(1)) sum += term[i];
      out[i] = sum;
    }
    return;
  }
  const auto add_two = [](V a, V b) COPSE_LAMBDA { return a + b; };
  const auto add_four = [](V a, V b, V c, V d) COPSE_LAMBDA { return a + b + c + d; };
  const float* so_far = terms.front();
  for (terms = terms.subspan(1); terms.size() >= 3; terms = terms.subspan(3)) {
    map(out.size(), out.data(), add_four, std::exchange(so_far, out.data()), terms[0], terms[1],
        terms[2]);
  }
  for (const float* term : terms) {
    map(out.size(), out.data(), add_two, std::exchange(so_far, out.data()), term);
  }
}

// A long list is cut into chains, whose sums are added in double precision.
void run_sum(std::span<const float* const> terms, std::span<float> out) {
  if (terms.size() <= kLongestChain) return add_chain(terms, out);
  constexpr std::size_t kColumns = 512;
  std::array<const float*, kLongestChain> chain;
  std::array<double, kColumns> totals;
  for (std::size_t column = 0; column < out.size(); column += kColumns) {
    const std::span<float> strip = out.subspan(column, std::min(kColumns, out.size() - column));
    std::fill_n(totals.begin(), strip.size(), -0.0);
    for (std::size_t first = 0; first < terms.size(); first += kLongestChain) {
      const std::size_t count = std::min(kLongestChain, terms.size() - first);
      for (std::size_t i = 0; i < count; ++i) chain[i] = terms[first + i] + column;
      add_chain({chain.data(), count}, strip);
      for (std::size_t i = 0; i < strip.size(); ++i) totals[i] += strip[i];
    }
    for (std::size_t i = 0; i < strip.size(); ++i) strip[i] = static_cast<float>(totals[i]);
  }
}
