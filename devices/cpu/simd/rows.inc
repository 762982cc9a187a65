// The kernels that work row by row.

template <class Function>
HWY_INLINE void map_rows(const RowTask& task, const Function& function) {
  for (std::size_t row = 0; row < task.rows; ++row) {
    map(task.width, task.out[row], function, task.a[row]);
  }
}

template <class Function>
HWY_INLINE void zip_rows(const RowTask& task, RowPointers b, const Function& function) {
  for (std::size_t row = 0; row < task.rows; ++row) {
    map(task.width, task.out[row], function, task.a[row], b[row]);
  }
}

/// Calls `function(row, run, its elements)` for each run of the first operand.
template <class Function>
HWY_INLINE void for_runs(const RowTask& task, const Function& function) {
  const Dims dims = task.attributes.dims;
  for (std::size_t row = 0; row < task.rows; ++row) {
    for (std::size_t run = 0; run < dims.m; ++run) {
      function(row, run, std::span(task.a[row] + run * dims.k, dims.k));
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

void matmul_rows(const RowTask& task) {
  const Dims dims = task.attributes.dims;
  for (std::size_t row = 0; row < task.rows; ++row) {
    for (std::size_t i = 0; i < dims.count; ++i) {
      matmul(task.a[row] + i * dims.m * dims.k, task.b[row] + i * dims.k * dims.n, dims,
             task.out[row] + i * dims.m * dims.n);
    }
  }
}

void where_rows(const RowTask& task) {
  const auto where = [](Vector a, Vector b, Vector condition)
                         COPSE_LAMBDA { return hn::IfThenElse(condition == splat(0), b, a); };
  for (std::size_t row = 0; row < task.rows; ++row) {
    map(task.width, task.out[row], where, task.a[row], task.b[row], task.c[row]);
  }
}

void run_rows(const RowTask& task) {
  using V = Vector;
  using I = std::size_t;
  using Run = std::span<const float>;
  const V one = splat(1);
  const V zero = splat(0);

  switch (task.op) {
    case Op::where:
      return where_rows(task);
    case Op::add:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a + b; });
    case Op::subtract:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a - b; });
    case Op::multiply:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a * b; });
    case Op::divide:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a / b; });
    case Op::minimum:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return minimum(a, b); });
    case Op::maximum:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return maximum(a, b); });
    case Op::equal:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return truth(a == b); });
    case Op::less:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return truth(a < b); });
    case Op::less_equal:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return truth(a <= b); });
    case Op::accumulate:
      return zip_rows(task, task.out, [](V a, V sum) COPSE_LAMBDA { return sum + a; });
    case Op::relu:
      return map_rows(task, [&](V x) COPSE_LAMBDA { return hn::IfThenZeroElse(x < zero, x); });
    case Op::negate:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Neg(x); });
    case Op::abs:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Abs(x); });
    case Op::sqrt:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Sqrt(x); });
    case Op::exp:
      return map_rows(task, [](V x) COPSE_LAMBDA { return exp(x); });
    case Op::log:
      return map_rows(task, [](V x) COPSE_LAMBDA { return log(x); });
    case Op::log1p:
      return map_rows(task, [](V x) COPSE_LAMBDA { return log1p(x); });
    case Op::sin:
      return map_rows(task, [](V x) COPSE_LAMBDA { return sin(x); });
    case Op::cos:
      return map_rows(task, [](V x) COPSE_LAMBDA { return cos(x); });
    case Op::atan:
      return map_rows(task, [](V x) COPSE_LAMBDA { return atan(x); });
    case Op::tanh:
      return map_rows(task, [](V x) COPSE_LAMBDA { return tanh(x); });
    case Op::sigmoid:
      return map_rows(task, [](V x) COPSE_LAMBDA { return sigmoid(x); });
    case Op::normal_cdf:
      return map_rows(task, [](V x) COPSE_LAMBDA { return normal_cdf(x); });
    case Op::tanh_gradient:
      return zip_rows(task, task.b,
                      [&](V y, V dy) COPSE_LAMBDA { return dy * hn::NegMulAdd(y, y, one); });
    case Op::sigmoid_gradient:
      return zip_rows(task, task.b, [&](V y, V dy) COPSE_LAMBDA { return dy * y * (one - y); });
    case Op::relu_gradient:
      return zip_rows(task, task.b,
                      [&](V y, V dy) COPSE_LAMBDA { return hn::IfThenZeroElse(y <= zero, dy); });
    case Op::reduce_sum:
      return for_runs(task, [&](I row, I run, Run x) COPSE_LAMBDA {
        task.out[row][run] = sum_of(x, [](V term) COPSE_LAMBDA { return term; });
      });
    case Op::reduce_max:
      return for_runs(
          task, [&](I row, I run, Run x) COPSE_LAMBDA { task.out[row][run] = largest_of(x); });
    case Op::softmax:
      return for_runs(task, [&](I row, I run, Run x)
                                COPSE_LAMBDA { softmax(x, task.out[row] + run * x.size()); });
    case Op::log_softmax:
      return for_runs(task, [&](I row, I run, Run x)
                                COPSE_LAMBDA { log_softmax(x, task.out[row] + run * x.size()); });
    case Op::cross_entropy:
      return for_runs(task, [&](I row, I, Run x)
                                COPSE_LAMBDA { cross_entropy(x, task.data[row], task.out[row]); });
    case Op::cross_entropy_gradient:
      return for_runs(task, [&](I row, I, Run x) COPSE_LAMBDA {
        cross_entropy_gradient(x, task.data[row], *task.b[row], task.out[row]);
      });
    case Op::matmul:
      return matmul_rows(task);
    default:
      return run_plain_rows(task);
  }
}

void run_sum(std::span<const float* const> terms, std::span<float> out) {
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
