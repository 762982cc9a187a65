#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/ir/ids.h"
#include "scheduler/planning/link.h"

namespace copse::detail {

/// Hands out offsets in one stretch of memory, and reuses those that are given back. It takes the
/// smallest free block that fits. Free neighbours are joined only if none does, since whoever takes
/// the joined block must wait for the last readers of all its parts.
class Arena {
 public:
  void clear();
  /// How far it has had to reach.
  std::size_t size() const { return size_; }

  /// Finds room for a value that `step` writes, and lists in `hazards` the steps that must finish
  /// first.
  std::size_t take(std::size_t size, StepId step, Hazards& hazards);

  /// Notes a step that reads the block which is released next.
  void add_reader(StepId step) { append(next_readers_, step); }
  void release(std::size_t offset, std::size_t size);

 private:
  /// A list in `readers_`.
  struct Readers {
    std::uint32_t first = kNone, last = kNone, count = 0;
  };
  struct Reader {
    StepId step;
    std::uint32_t next;
  };
  struct Block {
    std::size_t offset, size;
    Readers readers;
    std::uint32_t next = kNone;  ///< The one of its size that was freed before it.
  };
  /// The free blocks of one size. A deep graph has many, but they come in few sizes.
  struct FreeList {
    std::size_t size;
    std::uint32_t first;
  };

  void append(Readers& readers, StepId step);
  void append(Readers& readers, const Readers& more);
  void add_free(Block block);
  std::vector<FreeList>::iterator smallest_fit(std::size_t size);
  void join_neighbours();

  std::size_t size_ = 0, free_size_ = 0;
  std::size_t free_count_ = 0, released_since_join_ = 0;
  std::vector<Block> blocks_, sorted_;
  std::vector<FreeList> lists_;  // The smallest first. None is empty.
  std::vector<Reader> readers_;
  Readers next_readers_;
};

}  // namespace copse::detail
