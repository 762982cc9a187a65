#pragma once

#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <copse/shape.h>

namespace copse {

/// A row-major array of float32 in host memory. It owns its elements, and copies are deep.
class Tensor {
 public:
  /// The scalar zero.
  Tensor() : Tensor(Shape{}) {}
  /// All zeros.
  explicit Tensor(const Shape& shape);
  /// Throws unless `values` has exactly the shape's size.
  Tensor(const Shape& shape, std::vector<float> values);

  const Shape& shape() const { return shape_; }
  Index size() const { return shape_.size(); }

  /// The elements, valid for as long as the tensor. A temporary hands over its vector instead.
  std::span<float> values() & { return values_; }
  std::span<const float> values() const& { return values_; }
  std::vector<float> values() && { return std::move(values_); }

  /// The element at a row-major position. Throws when it is out of range.
  float operator[](Index position) const;
  /// The only element. Throws unless there is exactly one.
  float item() const;
  /// The row-major position of the first largest element. Throws when there is none.
  Index argmax() const;

  bool operator==(const Tensor&) const = default;

 private:
  Shape shape_;
  std::vector<float> values_;
};

/// Tensors by name: a model's weights or an optimizer's state.
using TensorMap = std::map<std::string, Tensor>;

/// Prints the shape and the first few elements.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace copse
