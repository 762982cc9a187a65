#include "nn/kfac/preconditioner.h"

#include <algorithm>
#include <array>

#include "runtime/ir/cost.h"

namespace copse::detail::kfac {
namespace {

using cpu::InputPart;
using cpu::ProductKernels;

constexpr std::size_t kMostRows = cpu::kMostProductRows;
using Pointers = std::array<const float*, kMostRows>;

Pointers rows_of(const float* matrix, std::size_t width, std::size_t first, std::size_t last) {
  Pointers pointers{};
  for (std::size_t row = first; row < last; ++row) pointers[row - first] = matrix + row * width;
  return pointers;
}

}  // namespace

Preconditioner::Preconditioner(ParameterState& weight, ParameterState* bias,
                               std::span<const Factor> left, const Factor& right)
    : weight_(weight), bias_(bias), left_(left.begin(), left.end()), right_(right) {}

std::span<float> Preconditioner::prepare() {
  Gradient& gradient = weight_.gradient.fetch();
  const bool mixes_rows = !left_.front().diagonal;
  if (mixes_rows || bias_ != nullptr || left_.size() > 1) gradient.touch_all();
  if (bias_ != nullptr && bias_->gradient.exists()) bias_->gradient.fetch().touch_all();
  rows_ = gradient.touched().size();
  const std::size_t floats = rows_ * columns();
  rows_ < weight_.rows ? result_.fit(floats) : result_.reserve(floats);
  if (mixes_rows) halfway_.reserve(floats);
  return result_.span().first(floats);
}

void Preconditioner::cut_into_jobs() {
  jobs_.clear();
  const std::size_t run = rows_ / left_.size(), parts = divide_up(run, kMostRows);
  for (std::size_t first = 0; first < rows_; first += run) {
    for (std::size_t i = 0; i < parts; ++i) {
      jobs_.push_back({first + run * i / parts, first + run * (i + 1) / parts});
    }
  }
  scratch_.resize(jobs_.size());
}

void Preconditioner::compute(cpu::CpuDevice& device) {
  cut_into_jobs();
  // In float32 whatever the executor's precision, since an inverse magnifies rounding errors.
  const ProductKernels& kernels = device.kernels().products(Precision::float32);
  if (!packed_right_ && !right_.diagonal) {
    packed_right_.emplace(kernels, right_.order, right_.order, false)
        .pack(right_.values.data(), 0, right_.order);
  }
  const float* panels = packed_right_ ? packed_right_->panels().data() : nullptr;
  const auto for_jobs = [&](const std::function<void(std::size_t)>& body) {
    const bool small = rows_ * columns() * columns() < kLeastTileWork;
    device.for_each(jobs_.size(), small ? SIZE_MAX : 2, body);
  };
  if (left_.front().diagonal) {
    return for_jobs([&](std::size_t i) {
      multiply_right(kernels, jobs_[i], panels, result_.data());
      scale_rows(jobs_[i]);
    });
  }
  for_jobs([&](std::size_t i) { multiply_right(kernels, jobs_[i], panels, halfway_.data()); });
  for_jobs([&](std::size_t i) { multiply_left(kernels, jobs_[i], scratch_[i]); });
}

void Preconditioner::multiply_right(const ProductKernels& kernels, Job job, const float* panels,
                                    float* out) const {
  constexpr float kZero = 0;
  const Pointers weights =
      rows_of(weight_.gradient.host().values().data(), weight_.width, job.first, job.last);
  const Pointers biases =
      bias_has_gradient() ? rows_of(bias_->gradient.host().values().data(), 1, job.first, job.last)
                          : rows_of(&kZero, 0, job.first, job.last);
  const std::array parts{InputPart{weights.data(), weight_.width}, InputPart{biases.data(), 1}};
  const auto inputs = std::span(parts).first(bias_ == nullptr ? 1 : 2);
  out += job.first * columns();
  if (!right_.diagonal) {
    return kernels.product({.rows = job.last - job.first,
                            .inputs = inputs,
                            .depth = columns(),
                            .columns = columns(),
                            .weight = right_.values.data(),
                            .panels = panels,
                            .last_column = columns(),
                            .out = out});
  }
  for (std::size_t row = 0; row < job.last - job.first; ++row) {
    const float* scale = right_.values.data();
    for (const auto& [rows, width] : inputs) {
      out = std::transform(rows[row], rows[row] + width, scale, out, std::multiplies());
      scale += width;
    }
  }
}

// An inverse is symmetric, so its product is a sum of outer products, row by row.
void Preconditioner::multiply_left(const ProductKernels& kernels, Job job, Buffer& scratch) const {
  const std::size_t order = left_.front().order, top = job.first - job.first % order;
  const float* inverse = left_[job.first / order].values.data();
  std::fill(result_.data() + job.first * columns(), result_.data() + job.last * columns(), 0.0F);
  scratch.reserve(kernels.outer_scratch(std::min(order, kMostRows), columns()));
  for (std::size_t first = 0; first < order; first += kMostRows) {
    const std::size_t last = std::min(order, first + kMostRows);
    const Pointers upstream = rows_of(inverse, order, first, last);
    const Pointers halfway = rows_of(halfway_.data(), columns(), top + first, top + last);
    const InputPart input{halfway.data(), columns()};
    kernels.outer_product({.rows = last - first,
                           .upstream = upstream.data(),
                           .inputs = {&input, 1},
                           .columns = columns(),
                           .first_output = job.first - top,
                           .last_output = job.last - top,
                           .gradient = result_.data() + top * columns(),
                           .scratch = scratch.data()});
  }
}

void Preconditioner::scale_rows(Job job) const {
  const TouchedRows& touched = weight_.gradient.host().touched();
  const std::size_t order = left_.front().order;
  for (std::size_t position = job.first; position < job.last; ++position) {
    const std::size_t row = touched.all() ? position : touched.listed()[position];
    const float scale = left_[row / order].values.data()[row % order];
    for (float& element : result_.span().subspan(position * columns(), columns())) element *= scale;
  }
}

Preconditioner::Sums Preconditioner::sums() const {
  Sums sums;
  const std::size_t width = weight_.width;
  for (std::size_t position = 0; position < rows_; ++position) {
    const auto row = result_.span().subspan(position * columns(), width);
    sums.with_gradient +=
        dot(row, weight_.gradient.host().values().subspan(position * width, width));
    sums.weight_squares += dot(row, row);
    if (!bias_has_gradient()) continue;
    const double bias = result_.data()[position * columns() + width];
    sums.with_gradient += bias * *bias_->gradient.host().row(position);
    sums.bias_squares += bias * bias;
  }
  return sums;
}

void Preconditioner::store(double weight_scale, double bias_scale) const {
  const std::size_t width = weight_.width;
  const auto scaled = [scale = static_cast<float>(weight_scale)](float x) { return scale * x; };
  for (std::size_t position = 0; position < rows_; ++position) {
    const float* row = result_.data() + position * columns();
    std::transform(row, row + width, weight_.gradient.host().values().data() + position * width,
                   scaled);
    if (bias_has_gradient()) {
      *bias_->gradient.host().row(position) = static_cast<float>(bias_scale * row[width]);
    }
  }
}

std::size_t Preconditioner::bytes() const {
  std::size_t floats = right_.values.size() + halfway_.size() + result_.size();
  for (const Inverse& inverse : left_) floats += inverse.values.size();
  if (packed_right_) floats += packed_right_->panels().size();
  for (const Buffer& scratch : scratch_) floats += scratch.size();
  return floats * sizeof(float);
}

}  // namespace copse::detail::kfac
