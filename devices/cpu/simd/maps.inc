// The kernels that work element by element.

/// Applies a function of the given operands to each row.
template <class Function, class... Operands>
HWY_INLINE void map_operands(const RowTask& task, const Function& function, Operands... operands) {
  // Locals, which the compiler need not load again after each store.
  const std::size_t rows = task.rows, width = task.width;
  float* const* out = task.out;
  for (std::size_t row = 0; row < rows; ++row) map(width, out[row], function, operands[row]...);
}

template <class Function>
HWY_INLINE void map_rows(const RowTask& task, const Function& function) {
  map_operands(task, function, task.a);
}

/// For a function of two operands, of which the second may be a number in the rows' data.
template <class Function>
HWY_INLINE void zip_rows(const RowTask& task, const Function& function) {
  if (task.b != nullptr) return map_operands(task, function, task.a, task.b);
  for (std::size_t row = 0; row < task.rows; ++row) {
    const Vector number = splat(number_in<float>(task.data_of(row)));
    map(
        task.width, task.out[row], [&](Vector x) COPSE_LAMBDA { return function(x, number); },
        task.a[row]);
  }
}

void run_expand(const RowTask& task) {
  const std::size_t length = task.dims.length;
  for (std::size_t row = 0; row < task.rows; ++row) {
    float* out = task.out[row];
    for (const float element : std::span(task.a[row], task.dims.count)) {
      map(length, std::exchange(out, out + length),
          [x = splat(element)]() COPSE_LAMBDA { return x; });
    }
  }
}

void run_convert(const RowTask& task) {
  if (task.dtype == DType::float32) return map_rows(task, Same());
  if (task.dtype != DType::boolean) return plain_convert(task);
  map_rows(task, [](Vector x) COPSE_LAMBDA { return hn::IfThenZeroElse(x == splat(0), splat(1)); });
}

void run_where(const RowTask& task) {
  const auto where = [](Vector a, Vector b, Vector condition)
                         COPSE_LAMBDA { return hn::IfThenElse(condition == splat(0), b, a); };
  map_operands(task, where, task.a, task.b, task.c);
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
    case ElementFunction::subtract_from:
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return b - a; });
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
      return zip_rows(task, [](V a, V b) COPSE_LAMBDA { return pow(a, b); });
    case ElementFunction::leaky_relu:
      return zip_rows(
          task, [&](V x, V slope) COPSE_LAMBDA { return hn::IfThenElse(x > zero, x, x * slope); });
    case ElementFunction::elu:
      return zip_rows(task, [&](V x, V alpha) COPSE_LAMBDA {
        return hn::IfThenElse(x > zero, x, alpha * bounded_expm1(x));
      });
    case ElementFunction::relu:
      return map_rows(task, [&](V x) COPSE_LAMBDA { return hn::IfThenZeroElse(x < zero, x); });
    case ElementFunction::negate:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Neg(x); });
    case ElementFunction::abs:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Abs(x); });
    case ElementFunction::sqrt:
      return map_rows(task, [](V x) COPSE_LAMBDA { return hn::Sqrt(x); });
    case ElementFunction::rsqrt:
      return map_rows(task, [&](V x) COPSE_LAMBDA { return one / hn::Sqrt(x); });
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
    case ElementFunction::gelu:
      return map_rows(task, [](V x) COPSE_LAMBDA { return x * normal_cdf(x); });
    case ElementFunction::tanh_gradient:
      return zip_rows(task, [&](V y, V dy) COPSE_LAMBDA { return dy * hn::NegMulAdd(y, y, one); });
    case ElementFunction::sigmoid_gradient:
      return zip_rows(task, [&](V y, V dy) COPSE_LAMBDA { return dy * y * (one - y); });
    case ElementFunction::relu_gradient:
      return zip_rows(task,
                      [&](V y, V dy) COPSE_LAMBDA { return hn::IfThenZeroElse(y <= zero, dy); });
    case ElementFunction::leaky_relu_slope:
      return zip_rows(
          task, [&](V x, V slope) COPSE_LAMBDA { return hn::IfThenElse(x > zero, one, slope); });
    case ElementFunction::elu_slope:
      return zip_rows(task, [&](V x, V alpha) COPSE_LAMBDA {
        return hn::IfThenElse(x > zero, one, alpha * exp(x));
      });
    case ElementFunction::gelu_slope:
      return map_rows(task, [](V x) COPSE_LAMBDA { return gelu_slope(x); });
  }
}
