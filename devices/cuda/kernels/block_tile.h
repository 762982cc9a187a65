#pragma once

#include <algorithm>

#include "devices/cuda/kernels/block.h"

namespace copse::detail::cuda {

/// What a thread works on: an item of a row, as one of the `lanes` threads that share that item.
struct ThreadPlace {
  std::uint32_t row, item, lane, lanes;
};

template <class Data = std::uint32_t>
COPSE_PORTABLE const Data* data_of(const Task& task, std::uint32_t row) {
  return at<const Data>(advance(task.data, std::size_t{row} * task.data_step));
}

/// One block's share of a program, and how its threads divide a task among them. `kLean` is as for
/// `is_lean`.
template <class Block, bool kLean>
class BlockTile {
 public:
  COPSE_PORTABLE BlockTile(const Block& block, const Program& program)
      : block_(block),
        first_row_(block.index / program.parts * program.rows_per_block),
        last_row_(std::min(first_row_ + program.rows_per_block, program.rows)),
        first_item_(block.index % program.parts * program.items_per_part),
        item_limit_(first_item_ + program.items_per_part),
        scratch_width_(program.scratch_width),
        scratch_(program.spill != 0
                     ? at<float>(program.spill) + first_row_ * scratch_width_
                     : reinterpret_cast<float*>(block.shared + scratch_start(block.threads))) {}

  /// Brings `rows` into the form that the next two take, in which all kinds have a base and a
  /// stride.
  COPSE_PORTABLE void resolve(Rows& rows) const {
    if (rows.kind == Rows::Kind::listed) rows.stride = sizeof(Address) / sizeof(float);
    if (rows.kind != Rows::Kind::scratch) return;
    const auto first = reinterpret_cast<Address>(scratch_ + rows.base);
    rows = {first - advance(0, first_row_ * scratch_width_), narrow(scratch_width_)};
  }
  COPSE_PORTABLE static Address address(const Rows& rows, std::uint32_t r) {
    const Address place = advance(rows.base, std::size_t{r} * rows.stride);
    return rows.kind == Rows::Kind::listed ? *at<const Address>(place) : place;
  }
  template <class T = float>
  COPSE_PORTABLE static T* row(const Rows& rows, std::uint32_t r) {
    return at<T>(address(rows, r));
  }

  COPSE_PORTABLE static const RowSize& size(const Task& task, std::uint32_t r) {
    return kLean || task.row_sizes == 0 ? task.size : at<const RowSize>(task.row_sizes)[r];
  }

  /// Calls `visit(row, first, end, step)` so that each item is in one such range. The task has one
  /// lane.
  template <class Visit>
  COPSE_PORTABLE void for_ranges(const Task& task, const Visit& visit) const {
    block_.each([&](std::uint32_t thread) {
      const std::uint32_t step = 1U << task.item_bits;
      const std::uint32_t first = first_item_ + (thread & (step - 1));
      if (first >= std::min(item_limit_, task.size.items)) return;
      const std::uint32_t rows_at_once = block_.threads >> task.item_bits;
      for (auto r = first_row_ + (thread >> task.item_bits); r < last_row_; r += rows_at_once) {
        visit(r, first, std::min(item_limit_, size(task, r).items), step);
      }
    });
  }

  /// For a `Chain` that starts with `task`. Calls `visit(row, offsets)` with how many bytes into
  /// the row a thread's items are, so that each is in one such call. A thread that has too few
  /// items is given its first again.
  template <class Visit>
  COPSE_PORTABLE void for_chained_items(const Task& task, const Visit& visit) const {
    block_.each([&](std::uint32_t thread) {
      const std::uint32_t per_row = 1U << task.item_bits, own = thread & (per_row - 1);
      const std::uint32_t start = first_item_ + own / kWarp * Chain::kItemsPerWarp + own % kWarp;
      const std::uint32_t end = std::min(item_limit_, task.size.items);
      const std::uint32_t rows_at_once = block_.threads >> task.item_bits;
      for (auto r = first_row_ + (thread >> task.item_bits); r < last_row_; r += rows_at_once) {
        for (auto first = start; first < end; first += per_row * Chain::kItemsPerThread) {
          std::array<Address, Chain::kItemsPerThread> offsets;
          for (std::uint32_t j = 0; j < offsets.size(); ++j) {
            offsets[j] = advance(advance(0, first), first + j * kWarp < end ? j * kWarp : 0);
          }
          visit(r, offsets);
        }
      }
    });
  }

  /// Sets each element of the result to `value(row, element)`.
  template <class T, class Value>
  COPSE_PORTABLE void set_each(const Task& task, const Value& value) const {
    for_ranges(task,
               [&](std::uint32_t r, std::uint32_t first, std::uint32_t end, std::uint32_t step) {
                 T* y = row<T>(task.out, r);
                 for (std::uint32_t i = first; i < end; i += step) y[i] = value(r, i);
               });
  }

  /// Calls `visit(place)` for each lane of each item.
  template <class Visit>
  COPSE_PORTABLE void for_lanes(const Task& task, const Visit& visit) const {
    for_groups(task, [&](std::uint32_t r, std::uint32_t item) {
      on_busy_threads(task, r, item,
                      [&](std::uint32_t /*thread*/, const ThreadPlace& place) { visit(place); });
    });
  }

  /// Each lane reduces its share of an item to a `Partial`, by `fold(place)`. Those are combined,
  /// and each lane is given the result in `finish(place, result)`.
  template <class Partial, class Fold, class Finish>
  COPSE_PORTABLE void reduce(const Task& task, const Fold& fold, const Finish& finish) const {
    static_assert(sizeof(Partial) <= Program::kPartialBytes);
    auto* partials = reinterpret_cast<Partial*>(block_.shared + scratch_start(0));
    const std::uint32_t spacing = task.lanes_adjacent ? 1 : 1U << task.item_bits;
    for_groups(task, [&](std::uint32_t r, std::uint32_t item) {
      block_.each([&](std::uint32_t thread) {
        const ThreadPlace place = place_of(task, thread, r, item);
        partials[thread] = has_work(task, place) ? fold(place) : Partial{};
      });
      combine_lanes(block_, partials, 1U << task.lane_bits, spacing);
      on_busy_threads(task, r, item, [&](std::uint32_t thread, const ThreadPlace& place) {
        finish(place, partials[thread - place.lane * spacing]);
      });
    });
  }

 private:
  /// Calls `visit(first row, first item)` for each group that the block has threads for at once.
  template <class Visit>
  COPSE_PORTABLE void for_groups(const Task& task, const Visit& visit) const {
    const std::uint32_t end = std::min(item_limit_, task.size.items);
    const std::uint32_t rows_at_once = block_.threads >> (task.item_bits + task.lane_bits);
    for (std::uint32_t r = first_row_; r < last_row_; r += rows_at_once) {
      for (auto item = first_item_; item < end; item += 1U << task.item_bits) visit(r, item);
    }
  }

  template <class Visit>
  COPSE_PORTABLE void on_busy_threads(const Task& task, std::uint32_t r, std::uint32_t item,
                                      const Visit& visit) const {
    block_.each([&](std::uint32_t thread) {
      const ThreadPlace place = place_of(task, thread, r, item);
      if (has_work(task, place)) visit(thread, place);
    });
  }

  COPSE_PORTABLE static ThreadPlace place_of(const Task& task, std::uint32_t thread,
                                             std::uint32_t r, std::uint32_t item) {
    const std::uint32_t lanes = 1U << task.lane_bits;
    const std::uint32_t items = 1U << task.item_bits;
    return {r + (thread >> (task.item_bits + task.lane_bits)),
            item + ((task.lanes_adjacent ? thread >> task.lane_bits : thread) & (items - 1)),
            (task.lanes_adjacent ? thread : thread >> task.item_bits) & (lanes - 1), lanes};
  }
  COPSE_PORTABLE bool has_work(const Task& task, const ThreadPlace& place) const {
    return place.row < last_row_ && place.item < std::min(item_limit_, size(task, place.row).items);
  }

  Block block_;
  std::uint32_t first_row_, last_row_;
  std::uint32_t first_item_, item_limit_;
  std::size_t scratch_width_;
  float* scratch_;
};

}  // namespace copse::detail::cuda
