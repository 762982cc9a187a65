#include <algorithm>

#include <copse/communicator.h>

#include "nn/parallel/transport.h"
#include "runtime/support/fail.h"

namespace copse {
namespace {

/// The transport of a single process, in which every exchange is a copy or nothing.
class Alone final : public detail::Transport {
 public:
  Alone() : Transport(0, 1) {}

  void finish_sums() override {}

 private:
  void broadcast_from_first(std::span<float> /*values*/) override {}
  void start_all_reduce(std::span<float> /*values*/) override {}
  void reduce_scatter(std::span<const double> all, std::span<const std::size_t> /*counts*/,
                      std::span<double> own) override {
    std::ranges::copy(all, own.begin());
  }
  void all_gather(std::span<const std::byte> own,
                  std::span<const std::span<std::byte>> by_rank) override {
    std::ranges::copy(own, by_rank.front().begin());
  }
};

}  // namespace

Communicator::Communicator() : Communicator(std::make_shared<Alone>()) {}

Communicator::Communicator(std::shared_ptr<detail::Transport> transport)
    : state_(std::move(transport)) {}

int Communicator::rank() const { return state_->rank; }

int Communicator::size() const { return state_->size; }

void Communicator::sum(std::span<double> values) const {
  // Every rank adds all the lists in the order of the ranks, so all get the same bits.
  const auto lists = state_->gather<double>(values);
  for (const std::vector<double>& terms : lists) {
    if (terms.size() != lists.front().size()) {
      detail::fail("sum", "one rank has {} values and another {}", lists.front().size(),
                   terms.size());
    }
  }
  std::ranges::fill(values, 0);
  for (const std::vector<double>& terms : lists) {
    std::ranges::transform(values, terms, values.begin(), std::plus());
  }
}

std::size_t Communicator::bytes_sent() const { return state_->bytes_sent(); }

}  // namespace copse
