#pragma once

#include <optional>
#include <vector>

#include "devices/cpu/device.h"
#include "devices/cpu/packing.h"
#include "nn/kfac/factor.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail::kfac {

/// Multiplies a weight's gradient by inverses on both sides, in float32 on the tuned kernels. A
/// bias's gradient is one more column. No bit of the result depends on the number of threads.
class Preconditioner {
 public:
  /// What clipping needs to know of a result.
  struct Sums {
    double with_gradient = 0, weight_squares = 0, bias_squares = 0;
  };

  /// `left` are the blocks of a block-diagonal matrix. `bias` may be null. The parameters must
  /// outlive it.
  Preconditioner(ParameterState& weight, ParameterState* bias, std::span<const Factor> left,
                 const Factor& right);

  /// Makes room for the result of the present gradient, and returns it.
  std::span<float> prepare();
  void compute(cpu::CpuDevice& device);
  Sums sums() const;
  /// Replaces the gradients by multiples of the result.
  void store(double weight_scale, double bias_scale) const;

  std::size_t bytes() const;

 private:
  /// A factor's inverse, in float32.
  struct Inverse {
    explicit Inverse(const Factor& factor)
        : order(factor.order),
          diagonal(factor.diagonal),
          values(factor.inverse.begin(), factor.inverse.end()) {}

    std::size_t order;
    bool diagonal;
    std::vector<float> values;
  };
  /// A run of rows that is one thread's job. It lies within one of the left blocks.
  struct Job {
    std::size_t first, last;
  };

  std::size_t columns() const { return right_.order; }
  bool bias_has_gradient() const {
    return bias_ != nullptr && bias_->gradient.host().touched().all();
  }
  void cut_into_jobs();
  void multiply_right(const cpu::ProductKernels& kernels, Job job, const float* panels,
                      float* out) const;
  void multiply_left(const cpu::ProductKernels& kernels, Job job, Buffer& scratch) const;
  void scale_rows(Job job) const;

  ParameterState& weight_;
  ParameterState* bias_;
  std::vector<Inverse> left_;
  Inverse right_;
  std::optional<cpu::PackedMatrix> packed_right_;  // From its first use.

  std::size_t rows_ = 0;  // How many of the weight's rows have a gradient.
  std::vector<Job> jobs_;
  Buffer halfway_, result_;
  std::vector<Buffer> scratch_;  // Per job.
};

}  // namespace copse::detail::kfac
