#include "devices/cpu/portable/plain_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "devices/cpu/portable/top_positions.h"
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
  with_element(task.operand_dtype, [&]<class T>(T) {
    with_element(task.dtype, [&]<class Out>(Out zero) {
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

/// Shifts and scales a run's elements to a mean of 0 and a variance of 1.
struct Standardiser {
  template <class Term>
  Standardiser(I count, double epsilon, const Term& x) : mean(mean_of(count, x)) {
    const auto square = [&](I i) { return (x(i) - mean) * (x(i) - mean); };
    scale = 1 / std::sqrt(mean_of(count, square) + epsilon);
  }
  double operator()(double x) const { return (x - mean) * scale; }

  template <class Term>
  static double mean_of(I count, const Term& term) {
    return fold<double>(ElementFunction::add, 0, count, term) / static_cast<double>(count);
  }

  double mean;
  double scale;
};

/// Computes the result for one run of a task.
template <Element T>
class PlainRun {
 public:
  PlainRun(const RowTask& task, I row, I run)
      : task_(task), row_(row), run_(run), count_(task.dims.length), x_(in(task.a)) {}

  void compute(RunFunction function) const {
    const auto term = [&](I i) { return x_[i]; };
    switch (function) {
      case RunFunction::sum:
        *out(1) = fold<T>(ElementFunction::add, 0, count_, term);
        return;
      case RunFunction::max:
        *out(1) = fold<T>(ElementFunction::maximum, x_[0], count_, term);
        return;
      case RunFunction::argmax:
        return find_top(1);
      case RunFunction::topk:
        return find_top(task_.dims.kept);
      case RunFunction::softmax:
        return normalise([&](const Normaliser& all, I i) { return all.probability(x(i)); });
      case RunFunction::attention_softmax:
        return attention_softmax();
      case RunFunction::log_softmax:
        return normalise([&](const Normaliser& all, I i) { return all.log_probability(x(i)); });
      case RunFunction::layer_norm:
        return layer_norm();
      case RunFunction::cross_entropy:
        *out(1) = static_cast<T>(-Normaliser(x_, count_).log_probability(x(word())));
        return;
      case RunFunction::softmax_gradient: {
        const auto expected =
            fold<double>(ElementFunction::add, 0, count_, [&](I i) { return x(i) * dy(i); });
        return set_each([&](I i) { return x(i) * (dy(i) - expected); });
      }
      case RunFunction::layer_norm_gradient:
        return layer_norm_gradient();
      case RunFunction::cross_entropy_gradient:
        return normalise([&](const Normaliser& all, I i) {
          return dy(0) * (all.probability(x(i)) - (i == word() ? 1 : 0));
        });
    }
  }

 private:
  const T* in(RowPointers operand) const { return elements<T>(operand[row_]) + run_ * count_; }
  /// Where the result goes, if each run has `count` elements of that.
  template <Element Out = T>
  Out* out(I count) const {
    return elements<Out>(task_.out[row_]) + run_ * count;
  }
  double x(I i) const { return static_cast<double>(x_[i]); }
  double dy(I i) const { return static_cast<double>(in(task_.b)[i]); }
  std::uint32_t word() const { return *task_.data_of(row_); }

  template <class Value>
  void set_each(const Value& value) const {
    for (I i = 0; i < count_; ++i) out(count_)[i] = static_cast<T>(value(i));
  }
  template <class Value>
  void normalise(const Value& value) const {
    const Normaliser all(x_, count_);
    set_each([&](I i) { return value(all, i); });
  }

  void find_top(I kept) const {
    if (kept == 0) return;
    TopPositions top(x_, {out<Index>(kept), kept});
    for (I i = kept; i < count_; ++i) top.offer(i);
    top.sort();
  }

  void attention_softmax() const {
    I visible = visible_scores(word(), run_, count_);
    const auto is_masked = [](T score) { return score < std::numeric_limits<T>::lowest(); };
    if (std::all_of(x_, x_ + visible, is_masked)) visible = 0;
    const Normaliser all(x_, visible);
    set_each([&](I i) { return i < visible ? all.probability(x(i)) : 0; });
  }

  Standardiser standardiser() const {
    const auto epsilon = static_cast<double>(number_in<T>(task_.data_of(row_)));
    return {count_, epsilon, [&](I i) { return x(i); }};
  }

  void layer_norm() const {
    const Standardiser standard = standardiser();
    set_each([&](I i) {
      const auto y = static_cast<T>(standard(x(i)));
      return task_.b == nullptr ? y : y * in(task_.b)[i] + in(task_.c)[i];
    });
  }

  void layer_norm_gradient() const {
    const Standardiser standard = standardiser();
    const double mean = Standardiser::mean_of(count_, [&](I i) { return dy(i); });
    const double slope = Standardiser::mean_of(count_, [&](I i) { return standard(x(i)) * dy(i); });
    set_each([&](I i) { return (dy(i) - mean - standard(x(i)) * slope) * standard.scale; });
  }

  const RowTask& task_;
  const I row_, run_, count_;
  const T* x_;
};

}  // namespace

void plain_expand(const RowTask& task) {
  with_element(task.dtype, [&]<class T>(T) {
    for (I row = 0; row < task.rows; ++row) {
      T* out = elements<T>(task.out[row]);
      for (const T x : std::span(elements<T>(task.a[row]), task.dims.count)) {
        out = std::fill_n(out, task.dims.length, x);
      }
    }
  });
}

void plain_convert(const RowTask& task) {
  set_elements(task,
               [&]<class Out>(Out, auto a, auto, I, I) { return convert<Out>(a, task.dtype); });
}

void plain_where(const RowTask& task) {
  set_elements(task, [&](auto, auto a, auto b, I row, I i) { return task.c[row][i] != 0 ? a : b; });
}

void plain_map(ElementFunction function, const RowTask& task) {
  set_elements(task, [&]<class T>(auto, T a, T b, I row, I) {
    if (task.data != nullptr) b = number_in<T>(task.data_of(row));
    return apply(function, Wide<T>{a}, Wide<T>{b});
  });
}

void plain_runs(RunFunction function, const RowTask& task) {
  with_element(task.operand_dtype, [&]<class T>(T) {
    for (I row = 0; row < task.rows; ++row) {
      for (I run = 0; run < task.dims.count; ++run) PlainRun<T>(task, row, run).compute(function);
    }
  });
}

void plain_list(ElementFunction combine, const ListTask& task) {
  with_element(task.dtype, [&]<class T>(T) {
    for (I row = 0; row < task.rows; ++row) {
      const auto terms = task.terms_of(row);
      for (I i = 0; i < task.width / floats_per_element(task.dtype); ++i) {
        const auto later = [&](I term) { return elements<T>(terms[term + 1])[i]; };
        elements<T>(task.out[row])[i] =
            terms.empty() ? 0 : fold<T>(combine, elements<T>(terms[0])[i], terms.size() - 1, later);
      }
    }
  });
}

void plain_matmul(const MatmulTask& task) {
  const ProductDims dims = task.dims;
  const auto steps = task.orders.steps(dims);
  with_element(task.dtype, [&]<class T>(T) {
    for (I matrix = 0; matrix < dims.count; ++matrix) {
      const auto at = [&](auto* first, MatrixOrder::Steps step, I i, I j) {
        return elements<T>(first) + matrix * step.matrix + i * step.row + j * step.column;
      };
      for (I i = 0; i < dims.m; ++i) {
        for (I j = 0; j < dims.n; ++j) {
          *at(task.out, steps[2], i, j) = fold<T>(ElementFunction::add, 0, dims.k, [&](I k) {
            return apply(ElementFunction::multiply, Wide<T>{*at(task.a, steps[0], i, k)},
                         Wide<T>{*at(task.b, steps[1], k, j)});
          });
        }
      }
    }
  });
}

}  // namespace copse::detail::cpu
