#include "scheduler/planning/arena.h"

#include <algorithm>
#include <utility>

namespace copse::detail {

void Arena::clear() {
  size_ = free_size_ = free_count_ = released_since_join_ = 0;
  blocks_.clear();
  lists_.clear();
  readers_.clear();
  next_readers_ = {};
}

std::size_t Arena::take(std::size_t size, StepId step, Hazards& hazards) {
  if (size == 0) return 0;
  auto list = smallest_fit(size);
  // Joining visits every free block, so it waits until half of them are new.
  if (list == lists_.end() && free_size_ >= 2 * size && 2 * released_since_join_ >= free_count_) {
    join_neighbours();
    list = smallest_fit(size);
  }
  if (list == lists_.end()) return std::exchange(size_, size_ + size);

  const Block block = blocks_[list->first];
  list->first = block.next;
  if (block.next == kNone) lists_.erase(list);
  free_size_ -= block.size;
  --free_count_;
  for (auto r = block.readers.first; r != kNone; r = readers_[r].next) {
    if (readers_[r].step != step) hazards.push_back({readers_[r].step, step});
  }
  if (block.size == size) return block.offset;

  // Whoever takes the rest could wait for the same readers. If those are many it waits for this
  // step instead, or a block that is cut up n times would cost n edges for each of them.
  constexpr std::uint32_t kFewReaders = 4;
  Block rest{block.offset + size, block.size - size, block.readers};
  if (rest.readers.count > kFewReaders) append(rest.readers = {}, step);
  add_free(rest);
  return block.offset;
}

void Arena::release(std::size_t offset, std::size_t size) {
  const Readers readers = std::exchange(next_readers_, {});
  if (size == 0) return;
  ++released_since_join_;
  add_free({offset, size, readers});
}

void Arena::append(Readers& readers, StepId step) {
  const std::uint32_t added = narrow(readers_.size());
  readers_.push_back({step, kNone});
  append(readers, {added, added, 1});
}

void Arena::append(Readers& readers, const Readers& more) {
  if (more.count == 0) return;
  (readers.count == 0 ? readers.first : readers_[readers.last].next) = more.first;
  readers.last = more.last;
  readers.count += more.count;
}

void Arena::add_free(Block block) {
  auto list = smallest_fit(block.size);
  if (list == lists_.end() || list->size != block.size) {
    list = lists_.insert(list, {block.size, kNone});
  }
  block.next = std::exchange(list->first, narrow(blocks_.size()));
  blocks_.push_back(block);
  free_size_ += block.size;
  ++free_count_;
}

std::vector<Arena::FreeList>::iterator Arena::smallest_fit(std::size_t size) {
  return std::ranges::lower_bound(lists_, size, {}, &FreeList::size);
}

void Arena::join_neighbours() {
  sorted_.clear();
  for (const FreeList& list : lists_) {
    for (auto b = list.first; b != kNone; b = blocks_[b].next) sorted_.push_back(blocks_[b]);
  }
  std::ranges::sort(sorted_, {}, &Block::offset);
  blocks_.clear();
  lists_.clear();
  free_size_ = free_count_ = released_since_join_ = 0;
  for (auto next = sorted_.begin(); next != sorted_.end();) {
    Block joined = *next++;
    for (; next != sorted_.end() && next->offset == joined.offset + joined.size; ++next) {
      joined.size += next->size;
      append(joined.readers, next->readers);
    }
    add_free(joined);
  }
}

}  // namespace copse::detail
