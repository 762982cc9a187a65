#include "runtime/gradient.h"

#include <algorithm>

namespace copse::detail {

void Gradient::touch(std::span<const std::uint32_t> rows) {
  if (dense_) return;
  slots_.resize(rows_, kUntouched);
  const std::size_t most_rows = std::min(rows_, touched_.size() + rows.size());
  if (most_rows * width_ > values_.size()) {
    Buffer larger = Buffer::zeros(std::min(rows_, 2 * most_rows) * width_);
    std::ranges::copy(values(), larger.data());
    values_ = std::move(larger);
  }
  for (const std::uint32_t index : rows) {
    if (slots_[index] != kUntouched) continue;
    touched_.push_back(index);
    slots_[index] = static_cast<std::uint32_t>(touched_.size() - 1);
  }
}

void Gradient::touch_all() {
  if (dense_) return;
  if (!touched_.empty() || values_.size() < rows_ * width_) {
    Buffer all = Buffer::zeros(rows_ * width_);
    scatter(all.data());
    values_ = std::move(all);
    forget_rows();
  }
  dense_ = true;
}

void Gradient::scatter(float* dense) const {
  if (dense_) std::ranges::copy(values(), dense);
  for (const std::uint32_t index : touched_) {
    std::copy_n(row(index), width_, dense + index * width_);
  }
}

void Gradient::clear() {
  std::ranges::fill(values(), 0.0F);
  clear_zeroed();
}

void Gradient::clear_zeroed() {
  forget_rows();
  dense_ = false;
}

void Gradient::forget_rows() {
  for (const std::uint32_t index : touched_) slots_[index] = kUntouched;
  touched_.clear();
}

}  // namespace copse::detail
