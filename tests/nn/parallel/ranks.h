#pragma once

#include <algorithm>
#include <barrier>
#include <functional>
#include <future>
#include <vector>

#include <copse/communicator.h>

#include "nn/parallel/transport.h"

namespace copse {

/// Ranks as threads of one process, so that the sanitizers see all of an exchange. It reads values
/// when a sum starts and writes them when it finishes, so a write in between is lost, as with MPI.
class ThreadTransport final : public detail::Transport {
 public:
  struct Table {
    explicit Table(int ranks) : barrier(ranks), posted(ranks) {}

    std::barrier<> barrier;
    std::vector<std::vector<std::byte>> posted;
  };

  ThreadTransport(Table& table, int own_rank)
      : Transport(own_rank, static_cast<int>(table.posted.size())), table_(table) {}

  void finish_sums() override {
    for (const auto& [target, terms] : sums_) {
      std::ranges::copy(total<float>(terms), target.begin());
    }
    sums_.clear();
  }
  std::size_t sums_under_way() const { return sums_.size(); }

 private:
  template <class Number>
  std::vector<std::vector<Number>> swap(std::span<const Number> own) {
    table_.posted[rank].assign(std::as_bytes(own).begin(), std::as_bytes(own).end());
    table_.barrier.arrive_and_wait();
    std::vector<std::vector<Number>> all;
    for (const std::vector<std::byte>& bytes : table_.posted) {
      const std::span numbers(all.emplace_back(bytes.size() / sizeof(Number)));
      std::ranges::copy(bytes, std::as_writable_bytes(numbers).begin());
    }
    table_.barrier.arrive_and_wait();
    return all;
  }
  template <class Number>
  std::vector<Number> total(std::span<const Number> own) {
    std::vector<Number> sum(own.size());
    for (const std::vector<Number>& terms : swap(own)) {
      for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += terms.at(i);
    }
    return sum;
  }

  void broadcast_from_first(std::span<float> values) override {
    std::ranges::copy(swap<float>(values).front(), values.begin());
  }
  void start_all_reduce(std::span<float> values) override {
    sums_.emplace_back(values, std::vector(values.begin(), values.end()));
  }
  void reduce_scatter(std::span<const double> all, std::span<const std::size_t> counts,
                      std::span<double> own) override {
    const std::vector<double> sum = total(all);
    const double* first = sum.data();
    for (const std::size_t count : counts.first(rank)) first += count;
    std::copy_n(first, own.size(), own.begin());
  }
  void all_gather(std::span<const std::byte> own,
                  std::span<const std::span<std::byte>> by_rank) override {
    const auto all = swap(own);
    for (int i = 0; i < size; ++i) std::ranges::copy(all[i], by_rank[i].begin());
  }

  Table& table_;
  std::vector<std::pair<std::span<float>, std::vector<float>>> sums_;
};

/// What `body(communicator)` returns on each of some ranks.
template <class Body>
auto on_ranks(int ranks, const Body& body) {
  using Result = std::invoke_result_t<Body, Communicator>;
  ThreadTransport::Table table(ranks);
  std::vector<std::future<Result>> running;
  for (int rank = 0; rank < ranks; ++rank) {
    running.push_back(std::async(
        std::launch::async, body,
        detail::Access::make<Communicator>(std::make_shared<ThreadTransport>(table, rank))));
  }
  std::vector<Result> results;
  for (std::future<Result>& result : running) results.push_back(result.get());
  return results;
}

}  // namespace copse
