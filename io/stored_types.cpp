#include "io/stored_types.h"

#include <cstdint>
#include <cstring>
#include <utility>

#include <Eigen/Core>

namespace copse::detail {
namespace {

template <class Stored, Element Held>
bool widen_elements(std::span<const std::byte> stored, Tensor& tensor) {
  auto* held = reinterpret_cast<Held*>(tensor.bytes().data());
  for (; !stored.empty(); stored = stored.subspan(sizeof(Stored))) {
    Stored element{};
    std::memcpy(static_cast<void*>(&element), stored.data(), sizeof element);
    if constexpr (std::is_integral_v<Held>) {
      if (!std::in_range<Held>(element)) return false;
    }
    *held++ = static_cast<Held>(element);  // NOLINT(*-signed-char-misuse): I8 holds numbers.
  }
  return true;
}

bool widen_booleans(std::span<const std::byte> stored, Tensor& tensor) {
  auto* held = reinterpret_cast<float*>(tensor.bytes().data());
  for (const std::byte flag : stored) *held++ = flag == std::byte{0} ? 0.0F : 1.0F;
  return true;
}

template <class Stored, Element Held>
constexpr StoredType widened(std::string_view name, std::optional<DType> saves = {}) {
  return {name, sizeof(Stored), kDTypeOf<Held>, saves, widen_elements<Stored, Held>};
}

}  // namespace

std::span<const StoredType> stored_types() {
  static constexpr StoredType kTypes[] = {
      {"F32", 4, DType::float32, DType::float32},
      {"F64", 8, DType::float64, DType::float64},
      widened<Eigen::half, float>("F16", DType::float16),
      widened<Eigen::bfloat16, float>("BF16", DType::bfloat16),
      {"I64", 8, DType::int64, DType::int64},
      widened<std::int32_t, Index>("I32"),
      widened<std::int16_t, Index>("I16"),
      widened<std::int8_t, Index>("I8"),
      widened<std::uint64_t, Index>("U64"),
      widened<std::uint32_t, Index>("U32"),
      widened<std::uint16_t, Index>("U16"),
      widened<std::uint8_t, Index>("U8"),
      {"BOOL", 1, DType::boolean, DType::boolean, widen_booleans}};
  return kTypes;
}

}  // namespace copse::detail
