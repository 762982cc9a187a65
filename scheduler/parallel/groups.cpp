#include "scheduler/parallel/groups.h"

namespace copse::detail {

std::vector<SampleRange> cut_into_groups(Index count, Index groups, std::span<const Index> sizes) {
  const auto size_of = [&](Index i) { return sizes.empty() ? 1 : static_cast<double>(sizes[i]); };
  double rest = 0;
  for (Index i = 0; i < count; ++i) rest += size_of(i);

  std::vector<SampleRange> ranges;
  ranges.reserve(groups);
  for (Index first = 0, left = groups; left > 0; first = ranges.back().last, --left) {
    // A group takes a sample if at least half of it is within its share of the rest.
    const double share = rest / static_cast<double>(left);
    double taken = size_of(first);
    Index last = first + 1;
    while (count - last >= left && (left == 1 || taken + size_of(last) / 2 <= share)) {
      taken += size_of(last++);
    }
    rest -= taken;
    ranges.push_back({first, last});
  }
  return ranges;
}

}  // namespace copse::detail
