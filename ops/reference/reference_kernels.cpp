#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/host/kernels.h"
#include "runtime/fail.h"

namespace copse::detail {
namespace {

/// The largest logit, and the sum of the exponentials of all after subtracting it.
struct Normaliser {
  explicit Normaliser(std::span<const float> logits) {
    for (const double logit : logits) largest = std::max(largest, logit);
    for (const double logit : logits) total += std::exp(logit - largest);
  }
  double probability(double logit) const { return std::exp(logit - largest) / total; }

  double largest = -std::numeric_limits<double>::infinity();
  double total = 0;
};

template <class Element>
void fill(float* out, std::size_t size, const Element& element) {
  for (std::size_t i = 0; i < size; ++i) out[i] = static_cast<float>(element(i));
}

template <class Term>
double total(std::size_t count, const Term& term) {
  double sum = 0;
  for (std::size_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

void run_row(const RowTask& task, std::size_t row) {
  const auto a = [&](std::size_t i) -> double { return task.a[row][i]; };
  const auto b = [&](std::size_t i) -> double { return task.b[row][i]; };
  float* out = task.out[row];
  const auto each = [&](const auto& element) { fill(out, task.width, element); };
  using I = std::size_t;

  switch (task.op) {
    case Op::add:
      return each([&](I i) { return a(i) + b(i); });
    case Op::subtract:
      return each([&](I i) { return a(i) - b(i); });
    case Op::multiply:
      return each([&](I i) { return a(i) * b(i); });
    case Op::divide:
      return each([&](I i) { return a(i) / b(i); });
    case Op::negate:
      return each([&](I i) { return -a(i); });
    case Op::tanh:
      return each([&](I i) { return std::tanh(a(i)); });
    case Op::sigmoid:
      return each([&](I i) { return 1 / (1 + std::exp(-a(i))); });
    case Op::relu:
      return each([&](I i) { return a(i) < 0 ? 0 : a(i); });
    case Op::exp:
      return each([&](I i) { return std::exp(a(i)); });
    case Op::log:
      return each([&](I i) { return std::log(a(i)); });
    case Op::tanh_gradient:
      return each([&](I i) { return b(i) * (1 - a(i) * a(i)); });
    case Op::sigmoid_gradient:
      return each([&](I i) { return b(i) * a(i) * (1 - a(i)); });
    case Op::relu_gradient:
      return each([&](I i) { return a(i) <= 0 ? 0 : b(i); });
    case Op::accumulate:
      return each([&](I i) { return out[i] + a(i); });
    case Op::reduce_sum:
      return fill(out, 1, [&](I) { return total(task.width, a); });
    case Op::softmax: {
      const Normaliser normaliser({task.a[row], task.width});
      return each([&](I i) { return normaliser.probability(a(i)); });
    }
    case Op::cross_entropy: {
      const Normaliser normaliser({task.a[row], task.width});
      const double margin = normaliser.largest - a(task.data[row]);
      return fill(out, 1, [&](I) { return std::log(normaliser.total) + margin; });
    }
    case Op::cross_entropy_gradient: {
      const Normaliser normaliser({task.a[row], task.width});
      const I label = task.data[row];
      return each(
          [&](I i) { return b(0) * (normaliser.probability(a(i)) - (i == label ? 1 : 0)); });
    }
    case Op::matmul: {
      const I depth = task.dims.k;
      const I columns = task.dims.n;
      return fill(out, task.dims.m * columns, [&](I i) {
        return total(
            depth, [&](I k) { return a(i / columns * depth + k) * b(k * columns + i % columns); });
      });
    }
    default:
      fail(info(task.op).name, "is not a row kernel");
  }
}

/// One element of the parts laid side by side.
double element(std::span<const InputPart> parts, std::size_t row, std::size_t column) {
  const InputPart* part = parts.data();
  while (column >= part->width) column -= part++->width;
  return part->rows[row][column];
}

double direction(const UpdateTask& task, std::size_t i, double gradient) {
  const UpdateRule& rule = task.rule;
  const auto store = [](float& moment, double value) { return moment = static_cast<float>(value); };
  switch (rule.kind) {
    case UpdateRule::Kind::sgd:
      break;
    case UpdateRule::Kind::momentum:
      return store(task.first_moment[i], rule.beta1 * task.first_moment[i] + gradient);
    case UpdateRule::Kind::adagrad: {
      const double squares =
          store(task.first_moment[i], task.first_moment[i] + gradient * gradient);
      return gradient / (std::sqrt(squares) + rule.epsilon);
    }
    case UpdateRule::Kind::adam: {
      float& first = task.first_moment[i];
      float& second = task.second_moment[i];
      store(first, rule.beta1 * first + (1 - rule.beta1) * gradient);
      store(second, rule.beta2 * second + (1 - rule.beta2) * gradient * gradient);
      return first * rule.first_correction /
             (std::sqrt(second) * rule.second_correction + rule.epsilon);
    }
  }
  return gradient;
}

class ReferenceKernels final : public Kernels {
  using I = std::size_t;

  const char* name() const override { return "reference"; }
  std::size_t panel_width() const override { return 0; }

  void rows(const RowTask& task) const override {
    for (I row = 0; row < task.rows; ++row) run_row(task, row);
  }

  void sum(std::span<const float* const> terms, std::span<float> out) const override {
    fill(out.data(), out.size(),
         [&](I i) { return total(terms.size(), [&](I term) { return terms[term][i]; }); });
  }

  void product(const ProductTask& task) const override {
    for (I row = 0; row < task.rows; ++row) {
      for (I j = task.first_column; j < task.last_column; ++j) {
        const double dot = total(task.depth, [&](I k) {
          return element(task.inputs, row, k) *
                 task.weight[task.transposed ? k * task.columns + j : j * task.depth + k];
        });
        task.out[row * task.columns + j] =
            static_cast<float>(task.bias == nullptr ? dot : dot + task.bias[j]);
      }
    }
  }

  void outer_product(const OuterTask& task) const override {
    for (I output = task.first_output; output < task.last_output; ++output) {
      float* gradient = task.gradient + output * task.columns;
      fill(gradient, task.columns, [&](I j) {
        return gradient[j] + total(task.rows, [&](I row) {
                 return task.upstream[row][output] * element(task.inputs, row, j);
               });
      });
    }
  }

  double squared_norm(std::span<const float> values) const override {
    return total(values.size(), [&](I i) { return static_cast<double>(values[i]) * values[i]; });
  }

  void update(const UpdateTask& task) const override {
    const UpdateRule& rule = task.rule;
    fill(task.weight, task.size, [&](I i) {
      const double weight = task.weight[i];
      const double gradient = task.gradient[i] * rule.gradient_scale + rule.l2 * weight;
      return weight * rule.shrink - rule.learning_rate * direction(task, i, gradient);
    });
    std::fill_n(task.gradient, task.size, 0.0F);
  }
};

}  // namespace

const Kernels& reference_kernels() {
  static const ReferenceKernels kernels;
  return kernels;
}

}  // namespace copse::detail
