#pragma once

// Tensors as Python sees them: NumPy arrays going out, and anything with DLPack coming in.

#include "python/bindings/module.h"

namespace copse::python {

/// An array, a PyTorch tensor, a number or nested lists.
class ArrayLike : public nb::object {
 public:
  static constexpr auto Name = nb::detail::const_name("numpy.typing.ArrayLike");  // NOLINT
  static bool check_(nb::handle /*any*/) { return true; }                         // NOLINT
  using object::object;
};
using Array = nb::ndarray<nb::numpy>;

/// A copy. Integers become int64, and Python's own floats float32.
Tensor to_tensor(nb::handle array);
/// The same with float32 for float64, which NumPy makes by default and which would slow a model.
Tensor to_feature(nb::handle array);
/// Throws if `to_tensor` is what asks for the elements of an `Expr`, and would so cut its gradient.
void check_not_converting();
/// NumPy has no bfloat16, so that becomes float32.
Array to_array(Tensor tensor);

TensorMap to_tensors(const std::map<std::string, ArrayLike>& arrays);
std::map<std::string, Array> to_arrays(TensorMap tensors);

}  // namespace copse::python
