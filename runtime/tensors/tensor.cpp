#include <algorithm>
#include <ostream>

#include <fmt/ranges.h>

#include <copse/tensor.h>

#include "runtime/support/fail.h"
#include "runtime/tensors/half.h"

namespace copse {

using detail::fail;

namespace {

/// The number that an element stands for.
template <class Held>
auto number(Held element, DType dtype) {
  if constexpr (Element<Held>) {
    return element;
  } else {
    return detail::half_value(element, dtype);
  }
}

template <class Held>
Held element(Element auto number, DType dtype) {
  if constexpr (Element<Held>) {
    return detail::convert<Held>(number, dtype);
  } else {
    return detail::half_bits(static_cast<float>(number), dtype);
  }
}

}  // namespace

std::string to_string(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return "float32";
    case DType::float64:
      return "float64";
    case DType::int64:
      return "int64";
    case DType::boolean:
      return "bool";
    case DType::bfloat16:
      return "bfloat16";
    case DType::float16:
      break;
  }
  return "float16";
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

Tensor::Tensor(const Shape& shape, std::vector<float> values)
    : type_{shape}, values_(std::move(values)) {
  check_size();
}

void Tensor::allocate() {
  const auto hold = [&]<class T>(T) { values_ = std::vector<T>(size()); };
  detail::is_half(dtype()) ? hold(std::uint16_t{}) : detail::with_element(dtype(), hold);
}

void Tensor::check_size() const {
  const Index count = std::visit([](const auto& held) { return std::ssize(held); }, values_);
  if (count != size()) {
    fail("tensor", "shape {} takes {} values, but got {}", shape(), size(), count);
  }
}

void Tensor::require(DType dtype) const {
  if (dtype != type_.dtype) {
    fail("tensor", "it holds {} where {} is needed; convert it with `to`", type_.dtype, dtype);
  }
}

void Tensor::require_one_element() const {
  if (size() != 1) fail("item", "needs one element, but the shape is {}", shape());
}

std::span<std::byte> Tensor::bytes() {
  return std::visit([](auto& held) { return std::as_writable_bytes(std::span(held)); }, values_);
}

std::span<const std::byte> Tensor::bytes() const {
  return std::visit([](const auto& held) { return std::as_bytes(std::span(held)); }, values_);
}

Tensor Tensor::to(DType dtype) const {
  Tensor result = zeros({shape(), dtype});
  std::visit(
      [&]<class To>(const auto& from, std::vector<To>& to) {
        for (std::size_t i = 0; i < to.size(); ++i) {
          to[i] = element<To>(number(from[i], type_.dtype), dtype);
        }
      },
      values_, result.values_);
  return result;
}

float Tensor::operator[](Index position) const {
  if (position < 0 || position >= size()) {
    fail("tensor", "position {} is outside shape {}", position, shape());
  }
  return std::visit(
      [&](const auto& held) { return static_cast<float>(number(held.at(position), dtype())); },
      values_);
}

Index Tensor::argmax() const {
  if (size() == 0) fail("argmax", "shape {} has no elements", shape());
  if (detail::is_half(dtype())) return to(DType::float32).argmax();
  return std::visit([](const auto& held) { return std::ranges::max_element(held) - held.begin(); },
                    values_);
}

bool Tensor::operator==(const Tensor& other) const {
  if (type_ != other.type_) return false;
  return detail::is_half(dtype()) ? to_vector() == other.to_vector() : values_ == other.values_;
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  constexpr std::size_t kShown = 16;
  out << tensor.shape();
  if (tensor.dtype() != DType::float32) out << ' ' << tensor.dtype();
  std::visit(
      [&](const auto& held) {
        std::vector<decltype(number(held[0], {}))> shown;
        for (const auto each : std::span(held).first(std::min(held.size(), kShown))) {
          shown.push_back(number(each, tensor.dtype()));
        }
        out << fmt::format(" {{{}{}}}", fmt::join(shown, ", "),
                           held.size() > kShown ? ", ..." : "");
      },
      tensor.values_);
  return out;
}

}  // namespace copse
