#include "python/bindings/arrays.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace copse::python {
namespace {

using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

constexpr nb::dlpack::dtype half_type(nb::dlpack::dtype_code code) {
  return {static_cast<std::uint8_t>(code), 16, 1};
}

constexpr std::array<std::pair<DType, nb::dlpack::dtype>, 5> kSameBytes{{
    {DType::float32, nb::dtype<float>()},
    {DType::float64, nb::dtype<double>()},
    {DType::int64, nb::dtype<Index>()},
    {DType::float16, half_type(nb::dlpack::dtype_code::Float)},
    {DType::bfloat16, half_type(nb::dlpack::dtype_code::Bfloat)},
}};

/// Nothing unless a tensor holds the elements as the array does.
std::optional<Tensor> copy_if_same_bytes(nb::handle object) {
  HostArray array;
  if (!nb::try_cast(object, array) || !array.is_valid()) return std::nullopt;
  const auto found =
      std::ranges::find(kSameBytes, array.dtype(), [](const auto& each) { return each.second; });
  if (found == kSameBytes.end()) return std::nullopt;
  Tensor tensor = Tensor::zeros({Shape(std::span(array.shape_ptr(), array.ndim())), found->first});
  std::copy_n(static_cast<const std::byte*>(array.data()), tensor.bytes().size(),
              tensor.bytes().data());
  return tensor;
}

thread_local bool is_converting = false;

}  // namespace

void check_not_converting() {
  if (!is_converting) return;
  throw nb::type_error(
      "expected an array or numbers, but got an Expr; join values with `copse.stack`, or copy one "
      "out with `value()`, which has no gradient");
}

Tensor to_feature(nb::handle array) {
  Tensor tensor = to_tensor(array);
  return tensor.dtype() == DType::float64 ? tensor.to(DType::float32) : std::move(tensor);
}

Tensor to_tensor(nb::handle array) {
  const auto restore = [was = std::exchange(is_converting, true)](bool* flag) { *flag = was; };
  const std::unique_ptr<bool, decltype(restore)> converting(&is_converting, restore);
  const bool is_typed = has_attribute(array, "dtype");
  if (auto tensor = is_typed ? copy_if_same_bytes(array) : std::nullopt) return std::move(*tensor);

  const nb::module_ numpy = nb::module_::import_("numpy");
  const bool speaks_dlpack =
      has_attribute(array, "__dlpack__") && !has_attribute(array, "__array__");
  const nb::object given = numpy.attr(speaks_dlpack ? "from_dlpack" : "asarray")(array);
  const auto kind = nb::cast<std::string>(given.attr("dtype").attr("kind"));
  if (kind != "b" && kind != "i" && kind != "u" && kind != "f") {
    throw nb::type_error(nb::str("expected real numbers, but got {} of dtype {}")
                             .format(array.type().attr("__name__"), given.attr("dtype"))
                             .c_str());
  }
  const bool is_integer = kind == "i" || kind == "u";
  const bool is_wide = kind == "f" && is_typed && nb::cast<int>(given.attr("itemsize")) >= 8;
  const char* dtype = is_integer ? "int64" : is_wide ? "float64" : "float32";
  const nb::object converted = given.attr("astype")(dtype, "order"_a = "C");
  Tensor tensor = copy_if_same_bytes(converted).value();
  return kind == "b" ? tensor.to(DType::boolean) : tensor;
}

Array to_array(Tensor tensor) {
  const std::span<const Index> extents = tensor.shape().extents();
  const std::vector<std::size_t> shape(extents.begin(), extents.end());
  if (tensor.dtype() == DType::boolean) {
    const std::vector<float> flags = tensor.to_vector();
    auto bytes = std::make_unique<bool[]>(flags.size());
    std::ranges::transform(flags, bytes.get(), [](float flag) { return flag != 0; });
    const nb::capsule owner(bytes.get(),
                            [](void* data) noexcept { delete[] static_cast<bool*>(data); });
    return {bytes.release(), shape.size(), shape.data(), owner, nullptr, nb::dtype<bool>()};
  }
  auto held = std::make_unique<Tensor>(tensor.dtype() == DType::bfloat16 ? tensor.to(DType::float32)
                                                                         : std::move(tensor));
  const auto type =
      std::ranges::find(kSameBytes, held->dtype(), [](const auto& each) { return each.first; });
  const nb::capsule owner(held.get(),
                          [](void* data) noexcept { delete static_cast<Tensor*>(data); });
  return {held.release()->bytes().data(), shape.size(), shape.data(), owner, nullptr, type->second};
}

TensorMap to_tensors(const std::map<std::string, ArrayLike>& arrays) {
  TensorMap tensors;
  for (const auto& [name, array] : arrays) tensors.emplace(name, to_tensor(array));
  return tensors;
}

std::map<std::string, Array> to_arrays(TensorMap tensors) {
  std::map<std::string, Array> arrays;
  for (auto& [name, tensor] : tensors) arrays.emplace(name, to_array(std::move(tensor)));
  return arrays;
}

}  // namespace copse::python
