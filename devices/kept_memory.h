#pragma once

#include <algorithm>
#include <vector>

#include "runtime/support/buffer.h"

namespace copse::detail {

/// Where a graph's kept values are. They never move, so a graph that outgrows its chunk adds
/// another. `Chunk::size` counts floats.
template <class Chunk>
class KeptMemory {
 public:
  /// The chunk that has room for `floats` more, from `used()` on, or null.
  const Chunk* room_for(std::size_t floats) const {
    return chunks_.empty() || used_ + floats > chunks_.back().size() ? nullptr : &chunks_.back();
  }
  /// Likewise, but adds a chunk if need be.
  template <class Allocate>
  const Chunk& make_room(std::size_t floats, Slack slack, const Allocate& allocate) {
    if (!chunks_.empty() && used_ == 0 && !slack.accepts(chunks_.back().size(), floats)) {
      chunks_.pop_back();
      // The chunk before it holds values, so it counts as full.
      if (!chunks_.empty()) used_ = chunks_.back().size();
    }
    if (room_for(floats) == nullptr) {
      Chunk larger =
          allocate(std::max(slack.added_to(floats), std::min(next_floats_, floats + slack.most)));
      chunks_.push_back(std::move(larger));
      used_ = next_floats_ = 0;
      for (const Chunk& chunk : chunks_) next_floats_ += chunk.size();
    }
    return chunks_.back();
  }
  std::size_t used() const { return used_; }
  void keep(std::size_t floats) { used_ += floats; }

  /// Frees all values. If they took several chunks, the next graph gets one as large as all.
  void reset() {
    if (chunks_.size() > 1) chunks_.clear();
    used_ = 0;
  }

 private:
  std::vector<Chunk> chunks_;
  std::size_t used_ = 0;         // Of the last chunk.
  std::size_t next_floats_ = 0;  // The least size of the next chunk: that of all so far.
};

}  // namespace copse::detail
