#include "devices/cpu/packing.h"

#include <algorithm>

#include "devices/cpu/portable/moves.h"

namespace copse::detail::cpu {

PackedMatrix::PackedMatrix(std::size_t rows, std::size_t width, std::size_t panel_width,
                           bool transposed)
    : rows_(rows),
      width_(width),
      panel_width_(panel_width),
      transposed_(transposed),
      panels_(Buffer::zeros(transposed ? round_up(width, panel_width) * rows
                                       : round_up(rows, panel_width) * width)) {}

void PackedMatrix::pack(const float* matrix, std::size_t first, std::size_t last) {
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
    const std::size_t count = std::min(last - row, panel - row % panel);
    transpose_matrix(from, width, count, width,
                     panels_.data() + (row - row % panel) * width + row % panel, panel);
    row += count;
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
