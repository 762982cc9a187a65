#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <copse/dtype.h>
#include <copse/shape.h>

namespace copse {

/// A row-major array in host memory. It owns its elements, and copies are deep.
class Tensor {
 public:
  /// The scalar zero.
  Tensor() : Tensor(Shape{}) {}
  /// All zeros.
  explicit Tensor(const Shape& shape) : Tensor(TensorType{shape}) {}
  static Tensor zeros(const TensorType& type) { return Tensor(type); }
  /// These throw unless `values` has exactly the shape's size. A braced list makes float32.
  Tensor(const Shape& shape, std::vector<float> values);
  template <Element T>
  Tensor(const Shape& shape, std::vector<T> values)
      : type_{shape, kDTypeOf<T>}, values_(std::move(values)) {
    check_size();
  }
  template <std::same_as<bool> T>
  Tensor(const Shape& shape, const std::vector<T>& values)
      : Tensor(shape, std::vector<float>(values.begin(), values.end())) {
    type_.dtype = DType::boolean;
  }

  const TensorType& type() const { return type_; }
  const Shape& shape() const { return type_.shape; }
  DType dtype() const { return type_.dtype; }
  Index size() const { return shape().size(); }

  /// The elements, valid for as long as the tensor. A temporary hands over its vector instead.
  /// Throws unless `T` is exactly the tensor's type.
  template <Element T = float>
  std::span<T> values() & {
    require(kDTypeOf<T>);
    return std::get<std::vector<T>>(values_);
  }
  template <Element T = float>
  std::span<const T> values() const& {
    require(kDTypeOf<T>);
    return std::get<std::vector<T>>(values_);
  }
  template <Element T = float>
  std::vector<T> values() && {
    require(kDTypeOf<T>);
    return std::get<std::vector<T>>(std::move(values_));
  }
  /// The memory of the elements, of any dtype.
  std::span<std::byte> bytes();
  std::span<const std::byte> bytes() const;

  /// A copy in another dtype. Reals are cut towards zero to make integers.
  Tensor to(DType dtype) const;
  /// The elements of any dtype, converted to `float`, `double`, `Index` or `bool`.
  template <class T = float>
  std::vector<T> to_vector() const {
    if constexpr (std::same_as<T, bool>) {
      const std::vector<float> flags = to(DType::boolean).to_vector();
      return {flags.begin(), flags.end()};
    } else {
      return to(kDTypeOf<T>).template values<T>();
    }
  }
  /// The only element, converted likewise. Throws unless there is exactly one.
  template <class T = float>
  T item() const {
    require_one_element();
    return to_vector<T>().front();
  }

  /// The element at a row-major position, as a float. Throws when it is out of range.
  float operator[](Index position) const;
  /// The row-major position of the first largest element. Throws when there is none.
  Index argmax() const;

  bool operator==(const Tensor& other) const;
  /// Prints the shape, the dtype unless it is float32, and the first few elements.
  friend std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

 private:
  // A template, so that braces never make a `TensorType` where they could make a `Shape`.
  template <std::same_as<TensorType> Type>
  explicit Tensor(const Type& type) : type_(type) {
    allocate();
  }

  void allocate();
  void check_size() const;
  void require(DType dtype) const;
  void require_one_element() const;

  TensorType type_;
  // The last has the bits of a float16 or a bfloat16.
  std::variant<std::vector<float>, std::vector<double>, std::vector<Index>,
               std::vector<std::uint16_t>>
      values_;
};

/// Tensors by name: a model's weights or an optimizer's state.
using TensorMap = std::map<std::string, Tensor>;

}  // namespace copse
