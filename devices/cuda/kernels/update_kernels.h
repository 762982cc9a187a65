#pragma once

// An optimizer's step on all parameters at once. The host never waits for the norm: the last
// kernel reads it, and clips or skips by itself.

#include <algorithm>
#include <cmath>

#include "devices/cuda/kernels/block.h"
#include "devices/cuda/kernels/partials.h"

namespace copse::detail::cuda {

/// The last that starts at or before a block.
COPSE_PORTABLE const Segment& segment_of(const Update& update, std::uint32_t block) {
  const auto* first = at<const Segment>(update.segments);
  for (std::uint32_t count = update.segment_count; count > 1; count -= count / 2) {
    if (first[count / 2].first_block <= block) first += count / 2;
  }
  return *first;
}

/// Calls `visit` with the place in its parameter of each element that a thread has.
template <class Block, class Visit>
COPSE_PORTABLE void for_elements(const Block& block, std::uint32_t thread, const Segment& segment,
                                 const Visit& visit) {
  const std::uint32_t first = (block.index - segment.first_block) * Update::kBlockElements;
  const std::uint32_t end = std::min(first + Update::kBlockElements, segment.size);
  const auto* rows = at<const std::uint32_t>(segment.rows);
  const std::uint32_t width = segment.width;
  for (std::uint32_t i = first + thread; i < end; i += block.threads) {
    visit(rows == nullptr ? i : rows[i / width] * width + i % width);
  }
}

/// Stores the sum of `share(thread)` over the block.
template <class Block, class Share>
COPSE_PORTABLE void store_sum(const Block& block, double& sum, const Share& share) {
  auto* partials = reinterpret_cast<Sum<double>*>(block.shared);
  block.each([&](std::uint32_t thread) { partials[thread] = {share(thread)}; });
  combine_lanes(block, partials, block.threads, 1);
  block.each([&](std::uint32_t thread) {
    if (thread == 0) sum = partials[0].total;
  });
}

template <class Block>
COPSE_PORTABLE void find_partial_norms(const Block& block, const Update& update) {
  const Segment& segment = segment_of(update, block.index);
  const auto* gradient = at<const float>(segment.gradient);
  double* of_blocks = at<double>(update.squares) + update.segment_count + 1;
  store_sum(block, of_blocks[block.index], [&](std::uint32_t thread) {
    double sum = 0;
    for_elements(block, thread, segment,
                 [&](std::uint32_t i) { sum += double{gradient[i]} * gradient[i]; });
    return sum;
  });
}

/// For one block.
template <class Block>
COPSE_PORTABLE void find_total_norms(const Block& block, const Update& update) {
  const std::uint32_t count = update.segment_count;
  const auto* segments = at<const Segment>(update.segments);
  auto* squares = at<double>(update.squares);
  const auto add_up = [&](double& total, std::uint32_t first, std::uint32_t end) {
    store_sum(block, total, [&](std::uint32_t thread) {
      double sum = 0;
      for (std::uint32_t i = first + thread; i < end; i += block.threads) sum += squares[i];
      return sum;
    });
  };
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::uint32_t end = i + 1 < count ? segments[i + 1].first_block : update.block_count;
    add_up(squares[i], count + 1 + segments[i].first_block, count + 1 + end);
  }
  add_up(squares[count], 0, count);
}

template <class Block>
COPSE_PORTABLE void apply_update(const Block& block, const Update& update) {
  const Segment segment = segment_of(update, block.index);
  const double norm = std::sqrt(at<const double>(update.squares)[update.segment_count]);
  const float scale = clipping_scale(norm, update.clip_norm);
  block.each([&](std::uint32_t thread) {
    for_elements(block, thread, segment, [&](std::uint32_t i) {
      const auto element = [&](Address array) { return at<float>(advance(array, i)); };
      if (std::isfinite(norm)) {
        update_element(segment.rule, *element(segment.gradient) * scale, *element(segment.weight),
                       element(segment.moments[0]), element(segment.moments[1]));
      }
      *element(segment.gradient) = 0;
    });
  });
}

}  // namespace copse::detail::cuda
