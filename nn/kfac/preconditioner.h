#pragma once

#include <deque>

#include "devices/cpu/device.h"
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
  void compute(HostDevice& host);
  Sums sums() const;
  /// Replaces the gradients by multiples of the result.
  void store(double weight_scale, double bias_scale) const;

  std::size_t bytes() const;

 private:
  /// A run of rows that is one thread's job. It lies within one of the left blocks.
  struct Job {
    std::size_t first, last;
  };

  std::size_t columns() const { return right_.rows; }
  bool bias_has_gradient() const { return bias_ != nullptr && bias_->gradient.touched().all(); }
  void cut_into_jobs();
  void multiply_right(const Kernels& kernels, Job job, const float* panels, float* out) const;
  void multiply_left(const Kernels& kernels, Job job, Buffer& scratch) const;
  void scale_rows(Job job) const;

  ParameterState& weight_;
  ParameterState* bias_;
  // The inverses are held as parameters, which the kernels know how to pack.
  std::deque<ParameterState> left_;
  ParameterState right_;

  std::size_t rows_ = 0;  // That have a gradient.
  std::vector<Job> jobs_;
  Buffer halfway_, result_;
  std::vector<Buffer> scratch_;  // Per job.
};

}  // namespace copse::detail::kfac
