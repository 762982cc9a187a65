#include "devices/cpu/portable/plain_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/ir/scalar_maths.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cpu {
namespace {

using I = std::size_t;

/// What elements of type `T` are computed in.
template <Element T>
using Wide = std::conditional_t<std::is_integral_v<T>, Index, double>;

template <Element T, class Term>
T fold(ElementFunction combine, Wide<T> start, I count, const Term& term) {
  for (I i = 0; i < count; ++i) start = apply(combine, start, Wide<T>{term(i)});
  return static_cast<T>(start);
}

/// The largest logit, and the sum of the exponentials of all after subtracting it.
struct Normaliser {
  template <Element T>
  Normaliser(const T* logits, I count) {
    for (I i = 0; i < count; ++i) largest = std::max(largest, static_cast<double>(logits[i]));
    for (I i = 0; i < count; ++i) total += std::exp(static_cast<double>(logits[i]) - largest);
  }
  double probability(double logit) const { return std::exp(logit - largest) / total; }
  double log_probability(double logit) const { return logit - largest - std::log(total); }

  double largest = -std::numeric_limits<double>::infinity();
  double total = 0;
};

/// Sets each element of the result to `value(a zero of its type, a, b, row, position)`, where `a`
/// and `b` are the operands' elements.
template <class Value>
void set_elements(const RowTask& task, const Value& value) {
  with_element(task.attributes.operand_dtype, [&]<class T>(T) {
    with_element(task.attributes.dtype, [&]<class Out>(Out zero) {
      const I count = task.width / floats_per_element(kDTypeOf<T>);
      for (I row = 0; row < task.rows; ++row) {
        const T* a = elements<T>(task.a[row]);
        const T* b = task.b == nullptr ? a : elements<T>(task.b[row]);
        Out* out = elements<Out>(task.out[row]);
        for (I i = 0; i < count; ++i) out[i] = static_cast<Out>(value(zero, a[i], b[i], row, i));
      }
    });
  });
}

template <Element T>
void compute_run(RunFunction function, const RowTask& task, I row, I run) {
  const I count = task.attributes.dims.runs().length;
  const T* x = elements<T>(task.a[row]) + run * count;
  T* out = elements<T>(task.out[row]);
  const auto term = [&](I i) { return x[i]; };
  const auto logit = [&](I i) { return static_cast<double>(x[i]); };
  const auto set_run = [&](const auto& value) {
    const Normaliser normaliser(x, count);
    for (I i = 0; i < count; ++i) out[run * count + i] = static_cast<T>(value(normaliser, i));
  };
  switch (function) {
    case RunFunction::sum:
      out[run] = fold<T>(ElementFunction::add, 0, count, term);
      return;
    case RunFunction::max:
      out[run] = fold<T>(ElementFunction::maximum, x[0], count, term);
      return;
    case RunFunction::argmax: {
      const auto below = [](T a, T b) { return a < b || (is_nan(b) && !is_nan(a)); };
      elements<Index>(task.out[row])[run] = std::max_element(x, x + count, below) - x;
      return;
    }
    case RunFunction::softmax:
      return set_run([&](const Normaliser& all, I i) { return all.probability(logit(i)); });
    case RunFunction::log_softmax:
      return set_run([&](const Normaliser& all, I i) { return all.log_probability(logit(i)); });
    case RunFunction::cross_entropy:
      out[run] = static_cast<T>(-Normaliser(x, count).log_probability(logit(task.data[row])));
      return;
    case RunFunction::cross_entropy_gradient:
      return set_run([&](const Normaliser& all, I i) {
        const auto upstream = static_cast<double>(*elements<T>(task.b[row]));
        return upstream * (all.probability(logit(i)) - (i == task.data[row] ? 1 : 0));
      });
  }
}

template <Element T>
void multiply_row(const RowTask& task, I row) {
  const ProductDims dims = task.attributes.dims.product();
  const T* a = elements<T>(task.a[row]);
  const T* b = elements<T>(task.b[row]);
  T* out = elements<T>(task.out[row]);
  for (I i = 0; i < I{dims.count} * dims.m; ++i) {
    const T* right = b + i / dims.m * dims.k * dims.n;
    for (I j = 0; j < dims.n; ++j) {
      *out++ = fold<T>(ElementFunction::add, 0, dims.k, [&](I k) {
        return apply(ElementFunction::multiply, Wide<T>{a[i * dims.k + k]},
                     Wide<T>{right[k * dims.n + j]});
      });
    }
  }
}

}  // namespace

void plain_convert(const RowTask& task) {
  set_elements(task, [&]<class Out>(Out, auto a, auto, I, I) {
    return convert<Out>(a, task.attributes.dtype);
  });
}

void plain_where(const RowTask& task) {
  set_elements(task, [&](auto, auto a, auto b, I row, I i) { return task.c[row][i] != 0 ? a : b; });
}

void plain_map(ElementFunction function, const RowTask& task) {
  set_elements(
      task, [&]<class T>(auto, T a, T b, I, I) { return apply(function, Wide<T>{a}, Wide<T>{b}); });
}

void plain_runs(RunFunction function, const RowTask& task) {
  with_element(task.attributes.operand_dtype, [&]<class T>(T) {
    for (I row = 0; row < task.rows; ++row) {
      for (I run = 0; run < task.attributes.dims.runs().count; ++run) {
        compute_run<T>(function, task, row, run);
      }
    }
  });
}

void plain_matmul(const RowTask& task) {
  with_element(task.attributes.operand_dtype, [&]<class T>(T) {
    for (I row = 0; row < task.rows; ++row) multiply_row<T>(task, row);
  });
}

void plain_list(ElementFunction combine, DType dtype, std::span<const float* const> terms,
                std::span<float> out) {
  if (terms.empty()) return std::fill(out.begin(), out.end(), 0.0F);
  with_element(dtype, [&]<class T>(T) {
    for (I i = 0; i < out.size_bytes() / sizeof(T); ++i) {
      elements<T>(out.data())[i] = fold<T>(combine, elements<T>(terms[0])[i], terms.size() - 1,
                                           [&](I term) { return elements<T>(terms[term + 1])[i]; });
    }
  });
}

}  // namespace copse::detail::cpu
