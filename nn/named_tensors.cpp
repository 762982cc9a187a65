#include "nn/named_tensors.h"

#include <vector>

#include <fmt/ranges.h>

#include "runtime/support/fail.h"

namespace copse::detail {

void check_names_and_types(const TensorMap& tensors, const TensorTypes& expected,
                           std::string_view where) {
  std::vector<std::string> faults;
  for (const auto& [name, type] : expected) {
    const auto& [shape, dtype] = type;
    const auto found = tensors.find(name);
    if (found == tensors.end()) {
      faults.push_back(fmt::format("'{}' {} is missing", name, shape));
    } else if (found->second.shape() != shape) {
      faults.push_back(
          fmt::format("'{}' has shape {}, expected {}", name, found->second.shape(), shape));
    } else if (found->second.dtype() != dtype) {
      faults.push_back(fmt::format("'{}' is {}, expected {}", name, found->second.dtype(), dtype));
    }
  }
  for (const auto& [name, tensor] : tensors) {
    if (!expected.contains(name)) faults.push_back(fmt::format("'{}' is extra", name));
  }
  if (!faults.empty()) fail(where, "{}", fmt::to_string(fmt::join(faults, "; ")));
}

}  // namespace copse::detail
