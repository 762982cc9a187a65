#include "devices/cpu/packing.h"

#include <algorithm>
#include <cstring>

namespace copse::detail {
namespace {

/// Writes each column of four rows of `width` as a row of four, `stride` after the last.
void transpose_four(const float* from, std::size_t width, float* to, std::size_t stride) {
  using Four [[gnu::vector_size(4 * sizeof(float))]] = float;
  const auto load = [&](std::size_t row, std::size_t k) {
    Four four;
    std::memcpy(&four, from + row * width + k, sizeof four);
    return four;
  };
  const auto store = [&](std::size_t k, Four four) {
    std::memcpy(to + k * stride, &four, sizeof four);
  };
  std::size_t k = 0;
  for (; k + 4 <= width; k += 4) {
    const Four a = load(0, k), b = load(1, k), c = load(2, k), d = load(3, k);
    for (std::size_t i = 0; i < 4; ++i) store(k + i, Four{a[i], b[i], c[i], d[i]});
  }
  for (; k < width; ++k) {
    store(k, Four{from[k], from[width + k], from[2 * width + k], from[3 * width + k]});
  }
}

}  // namespace

const float* packed_weight(ParameterState& weight, std::size_t panel_width, bool transposed) {
  const std::lock_guard lock(weight.mutex);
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
  constexpr std::size_t kGroup = 4;
  const std::size_t panel = packed.panel_width;
  const std::size_t width = weight.width;
  for (std::size_t row = first; row < last;) {
    const float* from = weight.values.data() + row * width;
    if (packed.transposed) {
      for (std::size_t column = 0; column < width; column += panel) {
        std::copy_n(from + column, std::min(panel, width - column),
                    packed.panels.data() + column * weight.rows + row * panel);
      }
      ++row;
      continue;
    }
    float* to = packed.panels.data() + (row - row % panel) * width + row % panel;
    if (row + kGroup <= last && row % panel + kGroup <= panel) {
      transpose_four(from, width, to, panel);
      row += kGroup;
    } else {
      for (std::size_t k = 0; k < width; ++k) to[k * panel] = from[k];
      ++row;
    }
  }
}

}  // namespace copse::detail
