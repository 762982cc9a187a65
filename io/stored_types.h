#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include <copse/tensor.h>

namespace copse::detail {

/// A dtype of the safetensors format.
struct StoredType {
  std::string_view name;
  std::size_t bytes;
  DType held_as;
  std::optional<DType> saves;  ///< The dtype of the tensors that are saved as this.
  /// Converts stored elements into a tensor's, and returns whether they all fit. It is null if
  /// they are held just as they are stored.
  bool (*widen)(std::span<const std::byte> stored, Tensor& tensor) = nullptr;
};

/// Those that can be loaded.
std::span<const StoredType> stored_types();

}  // namespace copse::detail
