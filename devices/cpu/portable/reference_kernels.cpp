#include <algorithm>
#include <utility>

#include "devices/cpu/portable/plain_rows.h"
#include "runtime/ir/dropout_mask.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cpu {
namespace {

template <class Value>
void fill(float* out, std::size_t size, const Value& value) {
  for (std::size_t i = 0; i < size; ++i) out[i] = static_cast<float>(value(i));
}

template <class Term>
double total(std::size_t count, const Term& term) {
  double sum = 0;
  for (std::size_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

/// One element of the parts laid side by side.
float element(std::span<const InputPart> parts, std::size_t row, std::size_t column) {
  const InputPart* part = parts.data();
  while (column >= part->width) column -= part++->width;
  return part->rows[row][column];
}

/// It reads a weight where it is, and so shares no mistake with the packed copies.
class ReferenceProducts final : public ProductKernels {
  using I = std::size_t;

 public:
  explicit ReferenceProducts(bool rounds) : rounds_(rounds) {}

  const char* name() const override {
    return rounds_ ? "bfloat16 on the reference" : "float32 on the reference";
  }
  I panel_width() const override { return 1; }
  I packed_size(I /*columns*/, I /*depth*/) const override { return 0; }
  I product_scratch(I /*rows*/, I /*depth*/) const override { return 0; }
  I outer_scratch(I /*rows*/, I /*columns*/) const override { return 0; }
  void pack(const PackTask& /*task*/) const override {}

  void product(const ProductTask& task) const override {
    for (I row = 0; row < task.rows; ++row) {
      for (I j = task.first_column; j < task.last_column; ++j) {
        const double dot = total(task.depth, [&](I k) {
          return times(element(task.inputs, row, k),
                       task.weight[task.transposed ? k * task.columns + j : j * task.depth + k]);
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
                 return times(task.upstream[row][output], element(task.inputs, row, j));
               });
      });
    }
  }

 private:
  double times(float a, float b) const {
    return rounds_ ? double{round_to_bfloat16(a)} * round_to_bfloat16(b) : double{a} * b;
  }

  bool rounds_;
};

class ReferenceKernels final : public Kernels {
  using I = std::size_t;

  const char* name() const override { return "reference"; }
  const ProductKernels& products(Precision precision) const override {
    static const ReferenceProducts exact(false), rounded(true);
    return precision == Precision::bfloat16 ? rounded : exact;
  }

  void copy(const RowTask& task) const override {
    for (I row = 0; row < task.rows; ++row) std::copy_n(task.a[row], task.width, task.out[row]);
  }
  void expand(const RowTask& task) const override { plain_expand(task); }
  void convert(const RowTask& task) const override { plain_convert(task); }
  void map(ElementFunction function, const RowTask& task) const override {
    plain_map(function, task);
  }
  void where(const RowTask& task) const override { plain_where(task); }
  void runs(RunFunction function, const RowTask& task) const override {
    plain_runs(function, task);
  }
  void list(ElementFunction combine, const ListTask& task) const override {
    plain_list(combine, task);
  }
  void matmul(const MatmulTask& task) const override {
    task.dtype == DType::float64 ? float64_matmul(task) : plain_matmul(task);
  }

  void dropout_mask(const std::uint32_t* data, std::span<float> out) const override {
    MaskDraws(data).fill(out);
  }

  double squared_norm(std::span<const float> values) const override {
    return total(values.size(), [&](I i) { return static_cast<double>(values[i]) * values[i]; });
  }

  void update(const UpdateTask& task) const override {
    for (I i = 0; i < task.size; ++i) {
      const auto moment = [&](float* array) { return array == nullptr ? array : array + i; };
      update_element(task.rule, double{std::exchange(task.gradient[i], 0)} * task.gradient_scale,
                     task.weight[i], moment(task.first_moment), moment(task.second_moment));
    }
  }
};

}  // namespace

const Kernels& reference_kernels() {
  static const ReferenceKernels kernels;
  return kernels;
}

}  // namespace copse::detail::cpu
