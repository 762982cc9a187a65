#pragma once

#include <array>
#include <type_traits>

#include "devices/cuda/kernels/block_tile.h"
#include "runtime/ir/scalar_maths.h"

namespace copse::detail::cuda {

/// Calls `visit` with `function` as a compile-time constant, which it finds by bisection.
template <int kFirst = 0, int kLast = static_cast<int>(kLastElementFunction), class Visit>
COPSE_PORTABLE void with_function(ElementFunction function, const Visit& visit) {
  constexpr int kMiddle = (kFirst + kLast) / 2;
  if constexpr (kFirst == kLast) {
    constexpr auto kFunction = static_cast<ElementFunction>(kFirst);
    if constexpr (is_lean(kFunction)) visit(std::integral_constant<ElementFunction, kFunction>());
  } else if (static_cast<int>(function) <= kMiddle) {
    with_function<kFirst, kMiddle>(function, visit);
  } else {
    with_function<kMiddle + 1, kLast>(function, visit);
  }
}

/// Runs the `Chain` that starts with `first`. Finding a task's rows and its function then costs
/// once for several items.
template <class Tile>
COPSE_PORTABLE void run_chain(const Tile& tile, const Task& first) {
  constexpr std::uint32_t kItems = Chain::kItemsPerThread;
  const Task* const end = &first + first.chain_length;
  tile.for_chained_items(first, [&](std::uint32_t r, const auto& offsets) {
    using Values = std::array<float, kItems>;
    const auto load = [&](const Rows& rows, std::uint32_t index) {
      const Address row = Tile::address(rows, index);
      Values values;
      for (std::uint32_t j = 0; j < kItems; ++j) values[j] = *at<const float>(row + offsets[j]);
      return values;
    };
    const auto add_up = [&](const Task& task) {
      const std::uint32_t begin = data_of(task, r)[0], stop = data_of(task, r)[1];
      Values sums = begin < stop ? load(task.in[0], begin) : Values{};
      for (std::uint32_t term = begin + 1; term < stop; ++term) {
        const Values values = load(task.in[0], term);
        for (std::uint32_t j = 0; j < kItems; ++j) sums[j] += values[j];
      }
      return sums;
    };
    for (const Task* task = &first; task != end; ++task) {
      const KernelKind kind = task->computation.kind;
      Values a = kind == KernelKind::list_sum ? add_up(*task) : load(task->in[0], r);
      if (kind == KernelKind::map) {
        Values b{};
        if (task->operand_count == 2) {
          b = load(task->in[1], r);
        } else if (task->data != 0) {
          for (float& each : b) each = *data_of<float>(*task, r);
        }
        with_function(task->computation.element, [&](auto function) {
          for (std::uint32_t j = 0; j < kItems; ++j) a[j] = apply(function.value, a[j], b[j]);
        });
      }
      const Address out = Tile::address(task->out, r);
      for (std::uint32_t j = 0; j < kItems; ++j) *at<float>(out + offsets[j]) = a[j];
    }
  });
}

}  // namespace copse::detail::cuda
