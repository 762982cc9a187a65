#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <copse/value_store.h>

#include "runtime/tape/types.h"
#include "scheduler/executor_state.h"
#include "scheduler/store/store_index.h"

namespace copse::detail {

/// The parameters that some values were computed from, as they were then, in order of address.
using Dependencies = std::vector<BoundParameter>;

bool any_stale(const Dependencies& dependencies);

/// What is behind a `ValueStore`. All members are thread-safe.
///
/// Values are appended to *segments* of device memory and never overwritten, so a graph can read
/// one in place with no lock. Eviction drops the oldest segment whole. Its values that have been
/// found since they were written get a second chance, at the end of the newest.
class Store {
 public:
  using Key = ValueStore::Key;

  /// A value's type as every tape understands it.
  struct Type {
    TensorType tensor;
    Batching batching;

    bool operator==(const Type&) const = default;
  };
  struct Found {
    StoredValue value;
    const Type* type;  ///< One address for each type, valid for as long as the store.
  };
  /// A value to keep.
  struct Offer {
    Key key;
    Type type;
    std::size_t piece_count;
  };
  /// Part of such a value, in a graph's memory.
  struct Piece {
    DeviceAddress address;
    std::size_t floats;
  };

  Store(std::shared_ptr<ExecutorState> executor, std::size_t capacity);

  const ExecutorState& executor() const { return *executor_; }
  /// On a hit, it adds the parameters that any of the store's values were computed from to
  /// `dependencies`, which may be null.
  std::optional<Found> find(Key key, std::shared_ptr<const Dependencies>& dependencies);
  void count_hit() { ++hits_elsewhere_; }
  /// `pieces` has those of one offer after another. None of the `dependencies` is stale.
  void keep(std::span<const Offer> offers, std::span<const Piece> pieces,
            std::span<const BoundParameter* const> dependencies);
  void clear();
  /// How often that has been called.
  std::uint64_t clears() const { return clears_; }
  StoreStats stats();

 private:
  struct Segment {
    std::size_t bytes() const { return size * sizeof(float) + keys.size() * kIndexBytes; }

    std::unique_ptr<DeviceMemory> memory;
    DeviceAddress address;
    std::size_t size, used = 0;  ///< In floats.
    std::vector<Key> keys;       ///< Of all that was written to it, replaced or not.
  };
  struct TypeHash {
    std::size_t operator()(const Type& type) const;
  };

  /// What a value takes of the index at its emptiest, and of its segment's list of keys.
  static constexpr std::size_t kIndexBytes = KeyTable::kMostBytesPerEntry + 2 * sizeof(Key);

  void drop_values();
  void drop_if_outdated();
  void depend_on(std::span<const BoundParameter* const> parameters);
  /// `kNone` if the store has too many types.
  std::uint32_t intern(const Type& type);
  /// The position in `segments_` of a place's.
  std::size_t segment_of(StorePlace place) const;
  std::size_t floats_of(std::uint32_t type) const;
  /// The size of the segment that a value would have to start, or 0 if the newest has room.
  std::size_t new_segment_for(std::size_t floats) const;
  bool make_room(std::size_t floats);
  void evict_oldest();
  DeviceAddress append(Key key, std::uint32_t type);
  void finish_copies();

  const std::shared_ptr<ExecutorState> executor_;
  const std::size_t capacity_, segment_floats_;
  std::atomic<Index> hits_elsewhere_ = 0;  // On values that a graph was about to keep.
  std::atomic<std::uint64_t> clears_ = 0;

  std::mutex mutex_;  // Guards the rest.
  StoreIndex index_;
  std::deque<std::shared_ptr<Segment>> segments_;  // The oldest first.
  std::uint32_t first_segment_ = 0;                // The number of that one.
  std::deque<Type> types_;
  FlatMap<Type, std::uint32_t, TypeHash> type_ids_;
  std::shared_ptr<const Dependencies> dependencies_ = std::make_shared<Dependencies>();
  std::vector<DeviceCopy> copies_;  // That are still due.
  StoreStats stats_;
};

}  // namespace copse::detail
