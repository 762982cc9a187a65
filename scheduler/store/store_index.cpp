#include "scheduler/store/store_index.h"

#include <algorithm>
#include <utility>

#include "runtime/support/bits.h"

namespace copse::detail {

StorePlace StoreIndex::Run::place(std::size_t i) const {
  StorePlace own = first;
  own.offset = (first.offset + i * floats) & kLowBits<StorePlace::kOffsetBits>;
  own.was_found = was_found[i];
  return own;
}

StorePlace StoreIndex::find(std::uint64_t key, bool marks) {
  StorePlace place{};
  if (Run* run = run_with(key)) {
    place = run->place(key - run->first_key);
    if (marks) run->was_found[key - run->first_key] = true;
  } else if (KeyTable::Entry* entry = table_.find(key)) {
    place = entry->place;
    if (marks) entry->place.was_found = true;
  }
  return place;
}

void StoreIndex::assign(std::uint64_t key, StorePlace place, std::uint32_t floats) {
  erase(key);
  // Only the second of two consecutive keys starts a run, so scattered ones go to the table.
  const bool may_start = key - std::exchange(last_key_, key) == 1;
  const auto extends = [&](const Run& run) {
    return key > run.last_key() && key - run.last_key() == 1 && place.type == run.first.type &&
           place.segment == run.first.segment &&
           place.offset == run.first.offset + run.exists.size() * run.floats;
  };
  if (runs_.empty() || !extends(runs_.back())) {
    if (may_start) end_last_run();
    if (!may_start || (!runs_.empty() && key <= runs_.back().last_key())) {
      return table_.add({key, place});
    }
    runs_.push_back({key, place, floats});
  }
  Run& run = runs_.back();
  run.was_found.push_back(false);
  run.exists.push_back(true);
  ++run.count;
  ++in_runs_;
}

void StoreIndex::erase(std::uint64_t key) {
  if (Run* run = run_with(key)) {
    run->exists[key - run->first_key] = false;
    --run->count;
    --in_runs_;
    while (!runs_.empty() && runs_.front().count == 0) runs_.pop_front();
  } else if (KeyTable::Entry* entry = table_.find(key)) {
    table_.erase(*entry);
  }
}

StoreIndex::Run* StoreIndex::run_with(std::uint64_t key) {
  if (runs_.empty() || key > runs_.back().last_key() || key < runs_.front().first_key) {
    return nullptr;
  }
  // Runs mostly fill whole segments, so a guess from the first one's length saves the search.
  const std::size_t guess = (key - runs_.front().first_key) / runs_.front().exists.size();
  Run* run = &runs_[std::min(guess, runs_.size() - 1)];
  if (key < run->first_key || key > run->last_key()) {
    run = &*std::prev(std::ranges::upper_bound(runs_, key, {}, &Run::first_key));
  }
  return key <= run->last_key() && run->exists[key - run->first_key] ? run : nullptr;
}

// Many short runs would be slower to search than the table, so a short one moves there.
void StoreIndex::end_last_run() {
  constexpr std::size_t kLeastLength = 256;
  if (runs_.empty() || runs_.back().exists.size() >= kLeastLength) return;
  const Run run = std::move(runs_.back());
  runs_.pop_back();
  in_runs_ -= run.count;
  for (std::size_t i = 0; i < run.exists.size(); ++i) {
    if (run.exists[i]) table_.add({run.first_key + i, run.place(i)});
  }
}

}  // namespace copse::detail
