#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>

#include <copse/shape.h>

namespace copse {

/// The type of a tensor's elements. Kernels are tuned for `float32`.
///
/// `float16` and `bfloat16` have no arithmetic: they can be converted, rearranged and saved. A
/// `Tensor` of either takes two bytes an element, and one of `boolean` four.
enum class DType : std::uint8_t { float32, float64, int64, boolean, float16, bfloat16 };

constexpr bool is_floating(DType dtype) { return dtype != DType::int64 && dtype != DType::boolean; }

std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// The C++ types that elements are held as.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, Index>;

template <class T>
requires Element<T> || std::same_as<T, bool>
inline constexpr DType kDTypeOf = std::same_as<T, float>    ? DType::float32
                                  : std::same_as<T, double> ? DType::float64
                                  : std::same_as<T, Index>  ? DType::int64
                                                            : DType::boolean;

struct TensorType {
  Shape shape;
  DType dtype = DType::float32;

  bool operator==(const TensorType&) const = default;
};

/// A number that remembers whether it was a truth value, an integer or a real. As an operand it
/// takes the dtype of the tensor beside it, unless that is of a lesser one of those kinds.
class Scalar {
 public:
  Scalar(std::same_as<bool> auto value) : Scalar(value ? 1 : 0) { dtype_ = DType::boolean; }
  template <std::integral Integer>
  requires(!std::same_as<Integer, bool>) Scalar(Integer value)
      : real_(static_cast<double>(value)), integer_(static_cast<Index>(value)) {}
  Scalar(std::floating_point auto value)
      : real_(static_cast<double>(value)), dtype_(DType::float32) {}

  /// The dtype that it has by itself: `boolean`, `int64` or `float32`.
  DType dtype() const { return dtype_; }
  double real() const { return real_; }
  /// Exact where `real` is not. It is 0 for a real.
  Index integer() const { return integer_; }

 private:
  double real_;
  Index integer_ = 0;
  DType dtype_ = DType::int64;
};

}  // namespace copse
