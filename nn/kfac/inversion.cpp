#include "nn/kfac/inversion.h"

#include "nn/kfac/schedule.h"
#include "nn/parallel/transport.h"
#include "runtime/support/float_mode.h"

namespace copse::detail::kfac {

Inversion::Inversion(Index step, const Weights& weights, std::span<const std::size_t> own,
                     const KfacOptions& options, const ForEach& for_each)
    : due_(step + options.delay) {
  struct Job {
    std::size_t weight;
    Dampings dampings;
    std::vector<Factor> factors;  // Copies, since the next refresh may come first.
  };
  std::vector<Job> jobs;
  for (const std::size_t i : own) {
    const Block& block = *weights[i].block;
    Job& job = jobs.emplace_back(Job{i, dampings_at(options, step, block.kind())});
    for (const Factor& factor : block.factors()) {
      job.factors.push_back({factor.name, factor.order, factor.diagonal, {}, factor.average});
    }
  }
  const ForEach in_turn = [](std::size_t count, const auto& body) {
    const KernelFloatMode mode;
    for (std::size_t i = 0; i < count; ++i) body(i);
  };
  const bool now = options.delay == 0;
  auto run = [jobs = std::move(jobs), options, loop = now ? for_each : in_turn] {
    Results results;
    for (const auto& [weight, dampings, factors] : jobs) {
      results[weight] = invert(factors, dampings, options, loop).value_or(Doubles());
    }
    return results;
  };
  own_ = std::async(now ? std::launch::deferred : std::launch::async, std::move(run));
}

const Inversion::Results& Inversion::results(const Communicator& ranks) {
  if (own_.valid()) results_ = gather_by_weight(own_.get(), ranks);
  return results_;
}

Inversion::Results gather_by_weight(const Inversion::Results& own, const Communicator& ranks) {
  if (ranks.size() == 1) return own;
  struct Header {
    std::size_t weight, size;
  };
  std::vector<Header> headers;
  Doubles flat;
  for (const auto& [weight, numbers] : own) {
    headers.push_back({weight, numbers.size()});
    flat.insert(flat.end(), numbers.begin(), numbers.end());
  }
  const auto all_headers = transport_of(ranks).gather<Header>(headers);
  const auto all_flat = transport_of(ranks).gather<double>(flat);
  Inversion::Results all;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    std::span<const double> unread = all_flat[rank];
    for (const auto& [weight, size] : all_headers[rank]) {
      all[weight] = take_front(unread, size);
    }
  }
  return all;
}

}  // namespace copse::detail::kfac
