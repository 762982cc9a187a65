#include "runtime/tensors/gradient.h"

#include <algorithm>

namespace copse::detail {

void Gradient::touch(std::span<const std::uint32_t> rows) {
  const std::size_t most_rows = std::min(rows_, touched_.size() + rows.size());
  if (most_rows * width_ > values_.size()) {
    Buffer larger = Buffer::zeros(std::min(rows_, 2 * most_rows) * width_);
    std::ranges::copy(values(), larger.data());
    values_ = std::move(larger);
  }
  touched_.add(rows);
}

void Gradient::touch_all() {
  if (!touched_.listed().empty() || values_.size() < rows_ * width_) {
    Buffer all = Buffer::zeros(rows_ * width_);
    scatter(all.data());
    values_ = std::move(all);
  }
  touched_.add_all();
}

void Gradient::scatter(float* dense) const {
  if (touched_.all()) std::ranges::copy(values(), dense);
  for (const std::uint32_t index : touched_.listed()) {
    std::copy_n(row(index), width_, dense + index * width_);
  }
}

void Gradient::clear() {
  std::ranges::fill(values(), 0.0F);
  clear_zeroed();
}

}  // namespace copse::detail
