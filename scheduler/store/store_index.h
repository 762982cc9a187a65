#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "scheduler/store/key_table.h"

namespace copse::detail {

/// Where a store has the value of each key.
///
/// Applications mostly number their nodes as they make them, so consecutive keys tend to get
/// consecutive places. Such a *run* is one record, and finding a key in it misses no cache.
class StoreIndex {
 public:
  std::size_t size() const { return table_.size() + in_runs_; }
  void prefetch(std::uint64_t key) const { table_.prefetch(key); }
  /// Its place as it was, which does not exist if there is none. It may mark that as found.
  StorePlace find(std::uint64_t key, bool marks);
  /// The value takes so many floats. It replaces any other that the key has.
  void assign(std::uint64_t key, StorePlace place, std::uint32_t floats);
  void erase(std::uint64_t key);

 private:
  struct Run {
    std::uint64_t last_key() const { return first_key + exists.size() - 1; }
    StorePlace place(std::size_t i) const;

    std::uint64_t first_key;
    StorePlace first;
    std::uint32_t floats;
    std::size_t count = 0;  ///< Of the keys that still exist.
    std::vector<bool> exists, was_found;
  };

  /// Null unless a run has that key now.
  Run* run_with(std::uint64_t key);
  void end_last_run();

  KeyTable table_;
  std::deque<Run> runs_;  // Their keys rise. All but the last are long.
  std::size_t in_runs_ = 0;
  std::uint64_t last_key_ = 0;  // The latest to be assigned.
};

}  // namespace copse::detail
