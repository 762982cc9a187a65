#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace copse::detail {

/// Which rows of a parameter have a gradient: all of them, or a list.
class TouchedRows {
 public:
  explicit TouchedRows(std::size_t rows) : rows_(rows) {}

  bool empty() const { return !all_ && listed_.empty(); }
  bool all() const { return all_; }
  std::size_t size() const { return all_ ? rows_ : listed_.size(); }
  /// The touched rows, in the order in which they were added. Empty if all are touched.
  std::span<const std::uint32_t> listed() const { return listed_; }
  /// The position of a touched row in a store that holds only the touched ones.
  std::size_t position(std::size_t row) const { return all_ ? row : positions_[row]; }

  void add(std::span<const std::uint32_t> rows) {
    if (all_) return;
    positions_.resize(rows_, kUntouched);
    for (const std::uint32_t row : rows) {
      if (positions_[row] != kUntouched) continue;
      listed_.push_back(row);
      positions_[row] = static_cast<std::uint32_t>(listed_.size() - 1);
    }
  }
  void add_all() {
    clear();
    all_ = true;
  }
  void clear() {
    for (const std::uint32_t row : listed_) positions_[row] = kUntouched;
    listed_.clear();
    all_ = false;
  }

 private:
  static constexpr std::uint32_t kUntouched = UINT32_MAX;

  std::size_t rows_;
  bool all_ = false;
  std::vector<std::uint32_t> listed_;
  std::vector<std::uint32_t> positions_;
};

}  // namespace copse::detail
