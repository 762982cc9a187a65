#include <algorithm>
#include <ostream>

#include <fmt/format.h>

#include <copse/tensor.h>

#include "runtime/fail.h"

namespace copse {

using detail::fail;

Tensor::Tensor(const Shape& shape) : shape_(shape), values_(shape.size()) {}

Tensor::Tensor(const Shape& shape, std::vector<float> values)
    : shape_(shape), values_(std::move(values)) {
  if (std::ssize(values_) != shape.size()) {
    fail("tensor", "shape {} takes {} values, but got {}", shape, shape.size(), values_.size());
  }
}

float Tensor::operator[](Index position) const {
  if (position < 0 || position >= std::ssize(values_)) {
    fail("tensor", "position {} is outside shape {}", position, shape_);
  }
  return values_[position];
}

float Tensor::item() const {
  if (values_.size() != 1) fail("item", "needs one element, but the shape is {}", shape_);
  return values_.front();
}

Index Tensor::argmax() const {
  if (values_.empty()) fail("argmax", "shape {} has no elements", shape_);
  return std::ranges::max_element(values_) - values_.begin();
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  constexpr Index kShown = 16;
  const auto shown = tensor.values().first(std::min(tensor.size(), kShown));
  return out << fmt::format("{} {{{}{}}}", tensor.shape(), fmt::join(shown, ", "),
                            tensor.size() > kShown ? ", ..." : "");
}

}  // namespace copse
