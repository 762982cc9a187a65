#include "devices/cpu/packing.h"

#include <algorithm>

namespace copse::detail::cpu {

const float* PackedWeights::panels(const ProductKernels& kernels, bool transposed) {
  const std::lock_guard lock(mutex_);
  auto copy = std::ranges::find_if(
      copies_, [&](const Copy& each) { return each.matrix.is_for(kernels, transposed); });
  if (copy == copies_.end()) {
    copy = copies_.insert(copy, {{kernels, weight_.rows, weight_.width, transposed}});
  }
  if (copy->version != weight_.values.version()) {
    copy->matrix.pack(weight_.values.host(), 0, weight_.rows);
    copy->version = weight_.values.version();
  }
  return copy->matrix.panels().data();
}

// A copy that was out of date already is left so, to be packed whole if it is ever used again.
void PackedWeights::repack_rows(std::size_t first, std::size_t last) {
  for (Copy& copy : copies_) {
    if (copy.version == weight_.values.version()) {
      copy.matrix.pack(weight_.values.host(), first, last);
    }
  }
}

void PackedWeights::repacked_since(std::uint64_t version) {
  for (Copy& copy : copies_) {
    if (copy.version == version) copy.version = weight_.values.version();
  }
}

}  // namespace copse::detail::cpu
