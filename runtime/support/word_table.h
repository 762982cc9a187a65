#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/support/flat_map.h"
#include "runtime/support/id.h"

namespace copse::detail {

/// Numbers the distinct lists of words that it is given, from 0. It keeps its memory when cleared.
class WordTable {
 public:
  std::uint32_t intern(std::span<const std::uint32_t> list) {
    // A list whose hash another has taken tries the next number.
    std::uint64_t hash =
        std::accumulate(list.begin(), list.end(), std::uint64_t{list.size()}, WordHash::mix);
    for (auto found = ids_.find(hash); found != ids_.end(); found = ids_.find(++hash)) {
      if (std::ranges::equal((*this)[found->second], list)) return found->second;
    }
    const Stretch added{words_.size(), list.size()};
    words_.insert(words_.end(), list.begin(), list.end());
    lists_.push_back(added);
    return ids_[hash] = narrow(lists_.size() - 1);
  }

  std::span<const std::uint32_t> operator[](std::uint32_t id) const {
    return {words_.data() + lists_[id].first, lists_[id].count};
  }
  std::size_t size() const { return lists_.size(); }

  void clear() {
    words_.clear();
    lists_.clear();
    recycle(ids_);
  }

 private:
  struct Stretch {
    std::size_t first, count;
  };

  std::vector<std::uint32_t> words_;
  std::vector<Stretch> lists_;
  FlatMap<std::uint64_t, std::uint32_t> ids_;
};

}  // namespace copse::detail
