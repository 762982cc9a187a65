#pragma once

#include <algorithm>
#include <span>

#include "runtime/ir/scalar_maths.h"

namespace copse::detail::cpu {

/// Finds the positions of a run's largest elements. NaN counts as largest, and the first of equal
/// ones wins. Until `sort`, the positions are a heap with the worst on top.
template <Element T>
class TopPositions {
 public:
  /// It starts with the run's first positions, and must be offered the others in order.
  TopPositions(const T* run, std::span<Index> top) : better_{run}, top_(top) {
    for (std::size_t i = 0; i < top.size(); ++i) top[i] = static_cast<Index>(i);
    std::ranges::make_heap(top_, better_);
  }

  /// No element that is at most this can enter.
  T worst() const { return better_.run[top_.front()]; }
  void offer(std::size_t position) {
    if (!better_(static_cast<Index>(position), top_.front())) return;
    std::ranges::pop_heap(top_, better_);
    top_.back() = static_cast<Index>(position);
    std::ranges::push_heap(top_, better_);
  }
  /// Puts the largest first.
  void sort() { std::ranges::sort_heap(top_, better_); }

 private:
  struct Better {
    bool operator()(Index a, Index b) const {
      const T x = run[a], y = run[b];
      const bool tied = x == y || (is_nan(x) && is_nan(y));
      return tied ? a < b : x > y || is_nan(x);
    }
    const T* run;
  };

  Better better_;
  std::span<Index> top_;
};

}  // namespace copse::detail::cpu
