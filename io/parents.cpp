#include "io/parents.h"

#include <vector>

namespace copse::detail {

std::optional<ParentFault> find_fault(std::span<const Index> parents) {
  using Kind = ParentFault::Kind;
  const Index size = std::ssize(parents);

  bool has_root = false;
  for (Index node = 0; node < size; ++node) {
    if (parents[node] < -1 || parents[node] >= size) return {{Kind::out_of_range, node}};
    if (parents[node] != -1) continue;
    if (has_root) return {{Kind::second_root, node}};
    has_root = true;
  }

  // Follow the parents from each node. Meeting an earlier path is fine, but meeting this one again
  // is a cycle.
  std::vector<Index> climbed_from(size, -1);
  for (Index start = 0; start < size; ++start) {
    Index node = start;
    for (; node != -1 && climbed_from[node] == -1; node = parents[node]) climbed_from[node] = start;
    if (node != -1 && climbed_from[node] == start) {
      return {{has_root ? Kind::cycle : Kind::no_root, node}};
    }
  }
  return std::nullopt;
}

}  // namespace copse::detail
