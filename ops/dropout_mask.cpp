#include "ops/dropout_mask.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include <Random123/philox.h>

namespace copse::detail {

void draw_dropout_mask(const std::uint32_t* words, std::span<float> mask) {
  MaskData data{};
  std::memcpy(&data, words, sizeof(data));
  const auto dropped_below = static_cast<std::uint64_t>(static_cast<double>(data.rate) * 0x1p32);
  const auto scale_bits = std::bit_cast<std::uint32_t>(data.rate < 1 ? 1 / (1 - data.rate) : 0);

  constexpr std::size_t kBlock = r123::Philox4x32::ctr_type::static_size;
  for (std::size_t first = 0; first < mask.size(); first += kBlock) {
    const auto block = static_cast<std::uint32_t>(first / kBlock);
    const auto draws = r123::Philox4x32()({{block, data.ordinal, data.sample, data.step}},
                                          {{data.seed_low, data.seed_high}});
    for (std::size_t i = 0; i < std::min(kBlock, mask.size() - first); ++i) {
      // Arithmetic rather than a branch, which would be mispredicted half of the time.
      const std::uint32_t kept = draws[i] >= dropped_below ? 1 : 0;
      mask[first + i] = std::bit_cast<float>(scale_bits * kept);
    }
  }
}

}  // namespace copse::detail
