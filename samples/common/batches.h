#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace samples {

/// Views of `size` consecutive items each. The last has the remainder.
template <class Item>
std::vector<std::span<const Item>> batches(const std::vector<Item>& items, std::size_t size) {
  std::vector<std::span<const Item>> result;
  for (std::size_t first = 0; first < items.size(); first += size) {
    result.push_back(std::span(items).subspan(first, std::min(size, items.size() - first)));
  }
  return result;
}

}  // namespace samples
