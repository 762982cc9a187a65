#include "ops/host/packing.h"

#include <algorithm>

namespace copse::detail {

const float* packed_weight(ParameterState& weight, std::size_t panel_width, bool transposed) {
  const std::lock_guard lock(weight.packing);
  auto packed = std::ranges::find_if(weight.packed, [&](const PackedWeight& candidate) {
    return candidate.panel_width == panel_width && candidate.transposed == transposed;
  });
  if (packed == weight.packed.end()) {
    const std::size_t size = transposed ? round_up(weight.width, panel_width) * weight.rows
                                        : round_up(weight.rows, panel_width) * weight.width;
    packed = weight.packed.insert(packed, {panel_width, transposed, 0, Buffer::zeros(size)});
  }
  if (packed->version != weight.version) {
    pack_rows(weight, 0, weight.rows, *packed);
    packed->version = weight.version;
  }
  return packed->panels.data();
}

void pack_rows(const ParameterState& weight, std::size_t first, std::size_t last,
               PackedWeight& packed) {
  const std::size_t panel = packed.panel_width;
  const std::size_t width = weight.width;
  for (std::size_t row = first; row < last; ++row) {
    const float* from = weight.values.data() + row * width;
    if (packed.transposed) {
      for (std::size_t column = 0; column < width; column += panel) {
        std::copy_n(from + column, std::min(panel, width - column),
                    packed.panels.data() + column * weight.rows + row * panel);
      }
    } else {
      float* to = packed.panels.data() + (row - row % panel) * width + row % panel;
      for (std::size_t k = 0; k < width; ++k) to[k * panel] = from[k];
    }
  }
}

}  // namespace copse::detail
