#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <copse/shape.h>

namespace copse::detail {

/// Consecutive samples of a batch.
struct SampleRange {
  bool operator==(const SampleRange&) const = default;

  Index first, last;
};

/// Cuts `count` samples into `groups` ranges, none of them empty, whose `sizes` have about equal
/// totals. If there are no sizes, all samples count alike.
std::vector<SampleRange> cut_into_groups(Index count, Index groups, std::span<const Index> sizes);

}  // namespace copse::detail
