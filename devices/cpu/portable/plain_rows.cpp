// The row ops as plain loops, for every dtype. Reals are computed in double precision.

#include <algorithm>
#include <cmath>
#include <limits>

#include "devices/cpu/kernels.h"
#include "runtime/ir/scalar_maths.h"

namespace copse::detail {
namespace {

using I = std::size_t;

template <Element T>
using Wide = std::conditional_t<std::is_integral_v<T>, Index, double>;

template <Element T, class Term>
T fold(Op op, Wide<T> start, I count, const Term& term) {
  for (I i = 0; i < count; ++i) start = apply(op, start, Wide<T>{term(i)});
  return static_cast<T>(start);
}

/// The largest logit, and the sum of the exponentials of all after subtracting it.
struct Normaliser {
  template <Element T>
  Normaliser(const T* logits, I count) {
    for (I i = 0; i < count; ++i) largest = std::max(largest, static_cast<double>(logits[i]));
    for (I i = 0; i < count; ++i) total += std::exp(logits[i] - largest);
  }
  double probability(double logit) const { return std::exp(logit - largest) / total; }
  double log_probability(double logit) const { return logit - largest - std::log(total); }

  double largest = -std::numeric_limits<double>::infinity();
  double total = 0;
};

template <Element T>
void run_elementwise(const RowTask& task, I row) {
  const T* a = elements<T>(task.a[row]);
  const T* b = task.b == nullptr ? a : elements<T>(task.b[row]);
  const I count = task.width / floats_per_element(kDTypeOf<T>);
  with_element(task.attributes.dtype, [&]<class Out>(Out) {
    Out* out = elements<Out>(task.out[row]);
    for (I i = 0; i < count; ++i) {
      if (task.op == Op::convert) {
        out[i] = convert<Out>(a[i], task.attributes.dtype);
      } else if (task.op == Op::where) {
        out[i] = static_cast<Out>(task.c[row][i] != 0 ? a[i] : b[i]);
      } else {
        out[i] = static_cast<Out>(apply(task.op, Wide<T>{a[i]}, Wide<T>{b[i]}));
      }
    }
  });
}

template <std::floating_point T>
void run_softmax(const RowTask& task, I row, I run) {
  const I count = task.attributes.dims.k;
  const T* x = elements<T>(task.a[row]) + run * count;
  T* out = elements<T>(task.out[row]) + run * count;
  const Normaliser normaliser(x, count);
  if (task.op == Op::cross_entropy) {
    *out = static_cast<T>(-normaliser.log_probability(x[task.data[row]]));
    return;
  }
  for (I i = 0; i < count; ++i) {
    double y = task.op == Op::log_softmax ? normaliser.log_probability(x[i])
                                          : normaliser.probability(x[i]);
    if (task.op == Op::cross_entropy_gradient) {
      y = *elements<T>(task.b[row]) * (y - (i == task.data[row] ? 1 : 0));
    }
    out[i] = static_cast<T>(y);
  }
}

template <Element T>
void run_reduction(const RowTask& task, I row, I run) {
  const I count = task.attributes.dims.k;
  const T* x = elements<T>(task.a[row]) + run * count;
  const auto term = [&](I i) { return x[i]; };
  if (task.op == Op::reduce_sum) {
    elements<T>(task.out[row])[run] = fold<T>(Op::add, 0, count, term);
  } else if (task.op == Op::reduce_max) {
    elements<T>(task.out[row])[run] = fold<T>(Op::maximum, x[0], count, term);
  } else if (task.op == Op::argmax) {
    const auto below = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    elements<Index>(task.out[row])[run] = std::max_element(x, x + count, below) - x;
  } else if constexpr (std::floating_point<T>) {
    run_softmax<T>(task, row, run);
  }
}

template <Element T>
void run_matmul(const RowTask& task, I row) {
  const Dims dims = task.attributes.dims;
  const T* a = elements<T>(task.a[row]);
  const T* b = elements<T>(task.b[row]);
  T* out = elements<T>(task.out[row]);
  for (I i = 0; i < I{dims.count} * dims.m; ++i) {
    const T* right = b + i / dims.m * dims.k * dims.n;
    for (I j = 0; j < dims.n; ++j) {
      *out++ = fold<T>(Op::add, 0, dims.k, [&](I k) {
        return apply(Op::multiply, Wide<T>{a[i * dims.k + k]}, Wide<T>{right[k * dims.n + j]});
      });
    }
  }
}

}  // namespace

void run_plain_rows(const RowTask& task) {
  with_element(task.attributes.operand_dtype, [&]<class T>(T) {
    for (I row = 0; row < task.rows; ++row) {
      if (info(task.op).form == Form::elementwise) {
        run_elementwise<T>(task, row);
      } else if (task.op == Op::matmul) {
        run_matmul<T>(task, row);
      } else if (task.op == Op::accumulate) {
        for (I i = 0; i < task.width; ++i) task.out[row][i] += task.a[row][i];
      } else {
        for (I run = 0; run < task.attributes.dims.m; ++run) run_reduction<T>(task, row, run);
      }
    }
  });
}

void fold_plain_list(Op op, DType dtype, std::span<const float* const> terms,
                     std::span<float> out) {
  if (terms.empty()) return std::fill(out.begin(), out.end(), 0.0F);
  with_element(dtype, [&]<class T>(T) {
    for (I i = 0; i < out.size_bytes() / sizeof(T); ++i) {
      elements<T>(out.data())[i] =
          fold<T>(op == Op::sum ? Op::add : Op::maximum, elements<T>(terms[0])[i], terms.size() - 1,
                  [&](I term) { return elements<T>(terms[term + 1])[i]; });
    }
  });
}

}  // namespace copse::detail
