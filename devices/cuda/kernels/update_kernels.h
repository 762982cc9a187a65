#pragma once

// An optimizer's step on all parameters at once. The host never waits for the norm: the last
// kernel reads it, and clips or skips by itself.

#include <algorithm>
#include <cmath>

#include "devices/cuda/kernels/block.h"
#include "devices/cuda/kernels/partials.h"

namespace copse::detail::cuda {

/// The item that a block works on: the last that starts at or before it.
COPSE_PORTABLE const UpdateItem& item_of(const Update& update, std::uint32_t block) {
  const auto* first = at<const UpdateItem>(update.items);
  for (std::uint32_t count = update.item_count; count > 1; count -= count / 2) {
    if (first[count / 2].first_block <= block) first += count / 2;
  }
  return *first;
}

/// Calls `visit` with the place in its parameter of each element that a thread has.
template <class Block, class Visit>
COPSE_PORTABLE void for_elements(const Block& block, std::uint32_t thread, const UpdateItem& item,
                                 const Visit& visit) {
  const std::uint32_t first = (block.index - item.first_block) * Update::kBlockElements;
  const std::uint32_t end = std::min(first + Update::kBlockElements, item.size);
  const auto* rows = at<const std::uint32_t>(item.rows);
  const std::uint32_t width = item.width;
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
  const UpdateItem& item = item_of(update, block.index);
  const auto* gradient = at<const float>(item.gradient);
  double* of_blocks = at<double>(update.squares) + update.item_count + 1;
  store_sum(block, of_blocks[block.index], [&](std::uint32_t thread) {
    double sum = 0;
    for_elements(block, thread, item,
                 [&](std::uint32_t i) { sum += double{gradient[i]} * gradient[i]; });
    return sum;
  });
}

/// Runs on a single block.
template <class Block>
COPSE_PORTABLE void find_total_norms(const Block& block, const Update& update) {
  const std::uint32_t count = update.item_count;
  const auto* items = at<const UpdateItem>(update.items);
  auto* squares = at<double>(update.squares);
  const auto add_up = [&](double& total, std::uint32_t first, std::uint32_t end) {
    store_sum(block, total, [&](std::uint32_t thread) {
      double sum = 0;
      for (std::uint32_t i = first + thread; i < end; i += block.threads) sum += squares[i];
      return sum;
    });
  };
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::uint32_t end = i + 1 < count ? items[i + 1].first_block : update.block_count;
    add_up(squares[i], count + 1 + items[i].first_block, count + 1 + end);
  }
  add_up(squares[count], 0, count);
}

template <class Block>
COPSE_PORTABLE void apply_update(const Block& block, const Update& update) {
  const UpdateItem item = item_of(update, block.index);
  const double norm = std::sqrt(at<const double>(update.squares)[update.item_count]);
  const float scale = clipping_scale(norm, update.clip_norm);
  block.each([&](std::uint32_t thread) {
    for_elements(block, thread, item, [&](std::uint32_t i) {
      const auto element = [&](Address array) { return at<float>(advance(array, i)); };
      if (std::isfinite(norm)) {
        update_element(item.rule, *element(item.gradient) * scale, *element(item.weight),
                       element(item.moments[0]), element(item.moments[1]));
      }
      *element(item.gradient) = 0;
    });
  });
}

}  // namespace copse::detail::cuda
