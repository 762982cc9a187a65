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

/// Calls `function(row, first operand, out)`.
template <class Function>
HWY_INLINE void for_rows(const RowTask& task, const Function& function) {
  for (std::size_t row = 0; row < task.rows; ++row) {
    function(row, std::span(task.a[row], task.width), task.out[row]);
  }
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

void run_rows(const RowTask& task) {
  using V = Vector;
  using Row = std::span<const float>;
  const V one = splat(1);
  const V zero = splat(0);

  switch (task.op) {
    case Op::add:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a + b; });
    case Op::subtract:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a - b; });
    case Op::multiply:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a * b; });
    case Op::divide:
      return zip_rows(task, task.b, [](V a, V b) COPSE_LAMBDA { return a / b; });
    case Op::accumulate:
      return zip_rows(task, task.out, [](V a, V sum) COPSE_LAMBDA { return sum + a; });
    case Op::negate:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Neg(x); });
    case Op::tanh:
      return map_rows(task, [](V x) COPSE_LAMBDA { return tanh(x); });
    case Op::sigmoid:
      return map_rows(task, [](V x) COPSE_LAMBDA { return sigmoid(x); });
    case Op::relu:
      return map_rows(task, [&](V x) COPSE_LAMBDA { return hn::IfThenZeroElse(x < zero, x); });
    case Op::exp:
      return map_rows(task, [](V x) COPSE_LAMBDA { return exp(x); });
    case Op::log:
      return map_rows(task, [](V x) COPSE_LAMBDA { return log(x); });
    case Op::tanh_gradient:
      return zip_rows(task, task.b,
                      [&](V y, V dy) COPSE_LAMBDA { return dy * hn::NegMulAdd(y, y, one); });
    case Op::sigmoid_gradient:
      return zip_rows(task, task.b, [&](V y, V dy) COPSE_LAMBDA { return dy * y * (one - y); });
    case Op::relu_gradient:
      return zip_rows(task, task.b,
                      [&](V y, V dy) COPSE_LAMBDA { return hn::IfThenZeroElse(y <= zero, dy); });
    case Op::reduce_sum:
      return for_rows(task, [](std::size_t, Row x, float* out) COPSE_LAMBDA {
        *out = sum_of(x, [](V term) COPSE_LAMBDA { return term; });
      });
    case Op::softmax:
      return for_rows(task, [](std::size_t, Row x, float* out) COPSE_LAMBDA { softmax(x, out); });
    case Op::cross_entropy:
      return for_rows(task, [&](std::size_t row, Row x, float* out)
                                COPSE_LAMBDA { cross_entropy(x, task.data[row], out); });
    case Op::cross_entropy_gradient:
      return for_rows(task, [&](std::size_t row, Row x, float* out) COPSE_LAMBDA {
        cross_entropy_gradient(x, task.data[row], *task.b[row], out);
      });
    case Op::matmul:
      return for_rows(task, [&](std::size_t row, Row a, float* out)
                                COPSE_LAMBDA { matmul(a.data(), task.b[row], task.dims, out); });
    default:
      fail(info(task.op).name, "is not a row kernel");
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
