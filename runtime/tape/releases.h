#pragma once

#include <cstdint>
#include <vector>

#include "runtime/ir/ids.h"

namespace copse::detail {

/// Knows which handles of earlier epochs still hold. An epoch ends whenever any go stale: when
/// nodes are released, and when the tape is cut back, after which their ids are used again.
class Releases {
 public:
  std::uint64_t epoch() const { return epoch_; }
  /// For a handle to a node below the tape's end, which carries the low half of its epoch.
  bool holds(NodeId node, std::uint32_t epoch) const;
  /// The end of the last node before `end` that has not been released.
  NodeId end_of_held(NodeId end) const;

  // Each of these begins a new epoch.
  void release(IdRange<NodeId> nodes);
  void cut_back_to(NodeId end);

 private:
  struct Cut {
    std::uint64_t epoch;  ///< The one that it began.
    NodeId end;
  };

  std::uint64_t epoch_ = 0;
  std::vector<bool> is_released_;
  std::uint64_t emptied_ = 0;  // The epoch that began with the latest cut to nothing.
  std::vector<Cut> cuts_;      // Those since then that no deeper one has followed.
};

}  // namespace copse::detail
