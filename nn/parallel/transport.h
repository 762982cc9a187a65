#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <copse/communicator.h>

#include "runtime/support/access.h"

namespace copse::detail {

/// The exchanges of data between ranks. All are collective: every rank must make the same calls in
/// the same order. Any thread may call, but only one at a time.
class Transport {
 public:
  Transport(int own_rank, int ranks) : rank(own_rank), size(ranks) {}
  virtual ~Transport() = default;

  /// Replaces every rank's values by those of rank 0.
  void broadcast(std::span<float> values);
  /// Starts an all-reduce, which replaces each value by its sum over the ranks. The values must not
  /// be read or written until `finish_sums` returns.
  void start_sum(std::span<float> values);
  virtual void finish_sums() = 0;
  /// A reduce-scatter: rank r gets the elementwise sum of every rank's `parts[r]`. Each part must
  /// have the same length on all ranks.
  std::vector<double> sum_for_each(const std::vector<std::vector<double>>& parts);

  /// An all-gather: returns every rank's list, indexed by rank. The lists may differ in length.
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

  /// This rank's traffic so far, estimated from the sizes of the messages.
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
