#include "nn/parallel/transport.h"

namespace copse::detail {

void Transport::broadcast(std::span<float> values) {
  if (rank + 1 < size) bytes_sent_ += values.size_bytes();
  broadcast_from_first(values);
}

void Transport::start_sum(std::span<float> values) {
  // This is what a ring all-reduce sends from each rank.
  bytes_sent_ += 2 * values.size_bytes() * (size - 1) / size;
  start_all_reduce(values);
}

std::vector<double> Transport::sum_for_each(const std::vector<std::vector<double>>& parts) {
  std::vector<double> all;
  std::vector<std::size_t> counts;
  for (const std::vector<double>& part : parts) {
    all.insert(all.end(), part.begin(), part.end());
    counts.push_back(part.size());
  }
  std::vector<double> own(counts[rank]);
  bytes_sent_ += (all.size() - own.size()) * sizeof(double);
  reduce_scatter(all, counts, own);
  return own;
}

std::vector<std::size_t> Transport::gather_sizes(std::size_t own) {
  std::vector<std::size_t> sizes(size);
  std::vector<std::span<std::byte>> places;
  places.reserve(size);
  for (std::size_t& place : sizes) places.push_back(std::as_writable_bytes(std::span(&place, 1)));
  bytes_sent_ += sizeof own * (size - 1);
  all_gather(std::as_bytes(std::span(&own, 1)), places);
  return sizes;
}

}  // namespace copse::detail
