#include <algorithm>
#include <numeric>

#include <copse/data_parallel.h>
#include <copse/ops.h>

#include "nn/parallel/gradient_exchange.h"
#include "nn/parallel/transport.h"
#include "runtime/support/fail.h"

namespace copse {

using namespace detail;

namespace {

void check_same_parameters(const ParameterSet& parameters, Transport& transport) {
  std::string own;
  for (const Parameter& parameter : parameters) {
    own += fmt::format("{}'{}' {}", own.empty() ? "" : ", ", parameter.name(), parameter.shape());
  }
  const auto lists = transport.gather<char>(own);
  const auto text = [&](int rank) { return std::string(lists[rank].begin(), lists[rank].end()); };
  for (int rank = 1; rank < transport.size; ++rank) {
    if (lists[rank] != lists[0]) {
      fail("data parallel", "rank 0 has the parameters {}, but rank {} has {}", text(0), rank,
           text(rank));
    }
  }
}

}  // namespace

class DataParallel::State {
 public:
  Communicator ranks;
  GradientExchange exchange;

  State(const ParameterSet& parameters, const Communicator& group)
      : ranks(group), exchange(parameters, group) {}
};

DataParallel::DataParallel(const ParameterSet& parameters, const Communicator& ranks)
    : state_(std::make_unique<State>(parameters, ranks)) {
  if (ranks.size() == 1) return;
  check_same_parameters(parameters, transport_of(ranks));
  for (Parameter parameter : parameters) {
    Tensor value = parameter.value();
    transport_of(ranks).broadcast(value.values());
    parameter.assign(value);
  }
}

DataParallel::DataParallel(DataParallel&&) noexcept = default;
DataParallel& DataParallel::operator=(DataParallel&&) noexcept = default;
DataParallel::~DataParallel() = default;

// The largest sample that is left goes to the rank with the least work.
std::vector<Index> DataParallel::share(std::span<const Index> sizes) const {
  std::vector<Index> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, [&](Index a, Index b) { return std::pair(sizes[b], a) < std::pair(sizes[a], b); });
  std::vector<double> work(state_->ranks.size());
  std::vector<Index> own;
  for (const Index sample : order) {
    if (sizes[sample] < 0) fail("share", "sample {} has the size {}", sample, sizes[sample]);
    const auto least = std::ranges::min_element(work);
    *least += static_cast<double>(sizes[sample]);
    if (least - work.begin() == state_->ranks.rank()) own.push_back(sample);
  }
  std::ranges::sort(own);
  return own;
}

double DataParallel::backward(std::span<const Expr> losses, Index samples) {
  if (samples < 1) fail("backward", "a batch cannot have {} samples", samples);
  return sum_over_ranks([&] {
    if (losses.empty()) return 0.0F;
    const Expr loss = sum(losses) / static_cast<float>(samples);
    loss.backward();
    return loss.item();
  });
}

double DataParallel::sum_over_ranks(const std::function<double()>& pass) {
  if (!pass) fail("sum_over_ranks", "the function is empty");
  return state_->ranks.size() == 1 ? pass() : state_->exchange.around(pass);
}

}  // namespace copse
