#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <copse/communicator.h>

#include "runtime/support/access.h"

namespace copse::detail {

/// The exchanges between ranks. All are collective. Any thread may call, but one at a time.
class Transport {
 public:
  Transport(int own_rank, int ranks) : rank(own_rank), size(ranks) {}
  virtual ~Transport() = default;

  /// From rank 0.
  void broadcast(std::span<float> values);
  /// Starts to replace the values by their sums. They must be left alone until `finish_sums`.
  void start_sum(std::span<float> values);
  virtual void finish_sums() = 0;
  /// `parts` has a list for each rank, as long on all. Returns the sum of those for this one.
  std::vector<double> sum_for_each(const std::vector<std::vector<double>>& parts);

  /// Every rank's list, by rank. They may differ in length.
  template <class Plain>
  std::vector<std::vector<Plain>> gather(std::span<const Plain> own) {
    const std::vector<std::size_t> sizes = gather_sizes(own.size_bytes());
    std::vector<std::vector<Plain>> lists;
    std::vector<std::span<std::byte>> places;
    lists.reserve(sizes.size());
    places.reserve(sizes.size());
    for (const std::size_t bytes : sizes) {
      places.push_back(
          std::as_writable_bytes(std::span(lists.emplace_back(bytes / sizeof(Plain)))));
    }
    bytes_sent_ += own.size_bytes() * (size - 1);
    all_gather(std::as_bytes(own), places);
    return lists;
  }

  std::size_t bytes_sent() const { return bytes_sent_; }

  const int rank, size;

 private:
  virtual void broadcast_from_first(std::span<float> values) = 0;
  virtual void start_all_reduce(std::span<float> values) = 0;
  /// `all` holds `counts[r]` numbers for each rank r in turn.
  virtual void reduce_scatter(std::span<const double> all, std::span<const std::size_t> counts,
                              std::span<double> own) = 0;
  virtual void all_gather(std::span<const std::byte> own,
                          std::span<const std::span<std::byte>> by_rank) = 0;

  std::vector<std::size_t> gather_sizes(std::size_t own);

  std::size_t bytes_sent_ = 0;
};

inline Transport& transport_of(const Communicator& ranks) { return *state_of(ranks); }

}  // namespace copse::detail
