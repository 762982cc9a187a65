#include "devices/cpu/packing.h"

#include <algorithm>
#include <cstring>

namespace copse::detail::cpu {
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

PackedMatrix::PackedMatrix(std::size_t rows, std::size_t width, std::size_t panel_width,
                           bool transposed)
    : rows_(rows),
      width_(width),
      panel_width_(panel_width),
      transposed_(transposed),
      panels_(Buffer::zeros(transposed ? round_up(width, panel_width) * rows
                                       : round_up(rows, panel_width) * width)) {}

void PackedMatrix::pack(const float* matrix, std::size_t first, std::size_t last) {
  constexpr std::size_t kGroup = 4;
  const std::size_t panel = panel_width_;
  const std::size_t width = width_;
  for (std::size_t row = first; row < last;) {
    const float* from = matrix + row * width;
    if (transposed_) {
      for (std::size_t column = 0; column < width; column += panel) {
        std::copy_n(from + column, std::min(panel, width - column),
                    panels_.data() + column * rows_ + row * panel);
      }
      ++row;
      continue;
    }
    float* to = panels_.data() + (row - row % panel) * width + row % panel;
    if (row + kGroup <= last && row % panel + kGroup <= panel) {
      transpose_four(from, width, to, panel);
      row += kGroup;
    } else {
      for (std::size_t k = 0; k < width; ++k) to[k * panel] = from[k];
      ++row;
    }
  }
}

const float* PackedWeights::panels(std::size_t panel_width, bool transposed) {
  const std::lock_guard lock(mutex_);
  auto copy = std::ranges::find_if(
      copies_, [&](const Copy& each) { return each.matrix.has_layout(panel_width, transposed); });
  if (copy == copies_.end()) {
    copy = copies_.insert(copy, {{weight_.rows, weight_.width, panel_width, transposed}});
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
