#pragma once

#include <optional>
#include <span>

#include <copse/shape.h>

namespace copse::detail {

/// Why an array of parents is not a tree. Each caller words it in its own terms.
struct ParentFault {
  enum class Kind { out_of_range, second_root, no_root, cycle };

  Kind kind;
  /// The node at fault. Without a root there is always a cycle, and this node is on it.
  Index node;
};

/// Checks that `parents` describes one tree. It must not be empty, and a root's parent is -1.
std::optional<ParentFault> find_fault(std::span<const Index> parents);

}  // namespace copse::detail
