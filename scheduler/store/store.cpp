#include "scheduler/store/store.h"

#include <algorithm>
#include <iterator>

#include "runtime/support/bits.h"
#include "runtime/support/buffer.h"

namespace copse::detail {
namespace {

/// An eviction frees a small share of the capacity, and holds up the other threads only briefly.
constexpr std::size_t kLeastSegments = 16;
constexpr std::size_t kLargestSegmentFloats = LargeBuffer::kHugePage / sizeof(float);
static_assert(kLargestSegmentFloats <= std::size_t{1} << StorePlace::kOffsetBits);
/// A store of this size has fewer segments than the index can tell apart.
constexpr std::size_t kLargestCapacity = LargeBuffer::kHugePage << (StorePlace::kSegmentBits - 1);

/// A value starts on a multiple of 16 bytes, which suits every dtype.
std::size_t padded(std::size_t floats) { return round_up(std::max<std::size_t>(floats, 1), 4); }

const ParameterState* state_in(const BoundParameter& parameter) { return parameter.state.get(); }

using SharedDependencies = std::shared_ptr<const Dependencies>;

/// A list that is stale whenever either is. `earlier` may be null.
SharedDependencies joined(const SharedDependencies& earlier, const SharedDependencies& later) {
  if (earlier == nullptr) return later;
  if (any_stale(*earlier)) return earlier;
  Dependencies all;
  std::ranges::set_union(*earlier, *later, std::back_inserter(all), {}, state_in, state_in);
  return all.size() == later->size() ? later : std::make_shared<Dependencies>(std::move(all));
}

}  // namespace

bool any_stale(const Dependencies& dependencies) {
  return std::ranges::any_of(dependencies, &BoundParameter::stale);
}

std::size_t Store::TypeHash::operator()(const Type& type) const {
  auto hash = static_cast<std::uint64_t>(type.tensor.dtype);
  for (const Index extent : type.tensor.shape.extents()) hash = WordHash::mix(hash, extent);
  return hash;
}

Store::Store(std::shared_ptr<ExecutorState> executor, std::size_t capacity)
    : executor_(std::move(executor)),
      capacity_(std::min(capacity, kLargestCapacity)),
      segment_floats_(std::min(capacity / sizeof(float) / kLeastSegments, kLargestSegmentFloats)) {}

std::optional<Store::Found> Store::find(Key key,
                                        std::shared_ptr<const Dependencies>& dependencies) {
  const std::lock_guard lock(mutex_);
  drop_if_outdated();
  const StorePlace place = index_.find(key, true);
  if (!place.exists) {
    ++stats_.misses;
    return std::nullopt;
  }
  ++stats_.hits;
  if (dependencies != dependencies_) dependencies = joined(dependencies, dependencies_);
  const std::shared_ptr<Segment>& segment = segments_[segment_of(place)];
  return Found{{segment->address + place.offset * sizeof(float), segment}, &types_[place.type]};
}

void Store::keep(std::span<const Offer> offers, std::span<const Piece> pieces,
                 std::span<const BoundParameter* const> dependencies) {
  const std::lock_guard lock(mutex_);
  for (const Offer& offer : offers) index_.prefetch(offer.key);
  drop_if_outdated();
  depend_on(dependencies);
  try {
    for (const auto& [key, type, piece_count] : offers) {
      const auto own = std::exchange(pieces, pieces.subspan(piece_count)).first(piece_count);
      const std::uint32_t id = intern(type);
      if (id == kNone || !make_room(padded(floats_of(id)))) {
        index_.erase(key);
        ++stats_.evictions;
        continue;
      }
      DeviceAddress to = append(key, id);
      for (const auto& [from, floats] : own) {
        copies_.push_back({from, std::exchange(to, to + floats * sizeof(float)), floats});
      }
    }
    finish_copies();
  } catch (...) {
    drop_values();  // The index may list values that were never copied.
    throw;
  }
}

void Store::clear() {
  const std::lock_guard lock(mutex_);
  ++clears_;
  drop_values();
}

StoreStats Store::stats() {
  const std::lock_guard lock(mutex_);
  drop_if_outdated();
  StoreStats stats = stats_;
  stats.hits += hits_elsewhere_;
  stats.values = static_cast<Index>(index_.size());
  return stats;
}

void Store::drop_values() {
  index_ = {};
  segments_.clear();
  copies_.clear();
  stats_.bytes = 0;
}

void Store::drop_if_outdated() {
  if (!any_stale(*dependencies_)) return;
  drop_values();
  dependencies_ = std::make_shared<Dependencies>();
  ++stats_.invalidations;
}

// Graphs hold the list as it was when they found a value, so a longer one is a new one.
void Store::depend_on(std::span<const BoundParameter* const> parameters) {
  const auto is_listed = [&](const BoundParameter* parameter) {
    return std::ranges::binary_search(*dependencies_, state_in(*parameter), {}, state_in);
  };
  if (std::ranges::all_of(parameters, is_listed)) return;
  Dependencies all = *dependencies_;
  for (const BoundParameter* parameter : parameters) all.push_back(*parameter);
  std::ranges::sort(all, {}, state_in);
  all.erase(std::ranges::unique(all, {}, state_in).begin(), all.end());
  dependencies_ = std::make_shared<Dependencies>(std::move(all));
}

std::uint32_t Store::intern(const Type& type) {
  if (const auto found = type_ids_.find(type); found != type_ids_.end()) return found->second;
  if (types_.size() > kLowBits<StorePlace::kTypeBits>) return kNone;
  types_.push_back(type);
  return type_ids_[type] = narrow(types_.size() - 1);
}

std::size_t Store::segment_of(StorePlace place) const {
  return (place.segment - first_segment_) & kLowBits<StorePlace::kSegmentBits>;
}

std::size_t Store::floats_of(std::uint32_t type) const {
  const TensorType& tensor = types_[type].tensor;
  return tensor.shape.size() * floats_per_element(tensor.dtype);
}

std::size_t Store::new_segment_for(std::size_t floats) const {
  const bool fits = !segments_.empty() && segments_.back()->used + floats <= segments_.back()->size;
  return fits ? 0 : std::max(floats, segment_floats_);
}

bool Store::make_room(std::size_t floats) {
  const auto need = [](std::size_t segment) { return segment * sizeof(float) + kIndexBytes; };
  if (need(std::max(floats, segment_floats_)) > capacity_) return false;
  while (stats_.bytes + need(new_segment_for(floats)) > capacity_) evict_oldest();
  return true;
}

void Store::evict_oldest() {
  finish_copies();  // Some may be to this segment.
  const std::shared_ptr<Segment> oldest = segments_.front();
  // It stays in the list until the end, but takes nothing more.
  oldest->used = oldest->size;
  for (const Key key : oldest->keys) {
    const StorePlace place = index_.find(key, false);
    if (!place.exists || segment_of(place) != 0) continue;
    if (place.was_found) {
      const std::uint32_t type = place.type;
      const DeviceAddress from = oldest->address + place.offset * sizeof(float);
      copies_.push_back({from, append(key, type), floats_of(type)});
    } else {
      index_.erase(key);
      ++stats_.evictions;
    }
  }
  segments_.pop_front();
  ++first_segment_;
  stats_.bytes -= oldest->bytes();
  finish_copies();
}

DeviceAddress Store::append(Key key, std::uint32_t type) {
  const std::size_t floats = padded(floats_of(type));
  if (const std::size_t size = new_segment_for(floats); size > 0) {
    std::unique_ptr<DeviceMemory> memory = executor_->device().allocate(size);
    const DeviceAddress address = memory->address();
    segments_.push_back(std::make_shared<Segment>(Segment{std::move(memory), address, size}));
    stats_.bytes += size * sizeof(float);
  }
  Segment& newest = *segments_.back();
  const std::size_t offset = std::exchange(newest.used, newest.used + floats);
  newest.keys.push_back(key);
  stats_.bytes += kIndexBytes;
  index_.assign(
      key,
      {.segment = (first_segment_ + segments_.size() - 1) & kLowBits<StorePlace::kSegmentBits>,
       .offset = offset & kLowBits<StorePlace::kOffsetBits>,
       .type = type & kLowBits<StorePlace::kTypeBits>,
       .exists = true},
      narrow(floats));
  return newest.address + offset * sizeof(float);
}

void Store::finish_copies() {
  executor_->device().copy(copies_);
  copies_.clear();
}

}  // namespace copse::detail
