#include "nn/parallel/gradient_exchange.h"

#include <algorithm>
#include <list>
#include <utility>

#include "nn/gradient_history.h"
#include "nn/parallel/transport.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// Sent in place of the number of rows, for a gradient that has them all.
constexpr std::uint32_t kDense = UINT32_MAX;

/// What one rank tells the others.
struct Message {
  /// For each parameter a number of rows, and then all the rows.
  std::vector<std::uint32_t> words;
  /// The loss, and then those rows.
  std::vector<float> values;
};

void add_rows(ParameterState& parameter, std::span<const std::uint32_t> rows, const float* values) {
  parameter.gradient.host().touch(rows);
  for (const std::uint32_t row : rows) {
    float* sum = parameter.gradient.host().row(row);
    std::transform(sum, sum + parameter.width, values, sum, std::plus());
    values += parameter.width;
  }
}

}  // namespace

GradientExchange::GradientExchange(const ParameterSet& parameters, const Communicator& ranks)
    : ranks_(ranks) {
  for (const Parameter& parameter : parameters) entries_.push_back({state_of(parameter)});
}

/// While it lives, the exchange hears when the backward pass has finished with one gradient.
class GradientExchange::Listener final : BackwardObserver {
 public:
  Listener(GradientExchange& exchange, Entry& entry)
      : exchange_(exchange), entry_(entry), observation_(entry.parameter, *this) {}

 private:
  void on_gradient_ready() override { exchange_.note_ready(entry_); }

  GradientExchange& exchange_;
  Entry& entry_;
  Observation observation_;
};

double GradientExchange::around(const std::function<double()>& backward) {
  for (const Entry& entry : entries_) {
    if (GradientHistory::of(*entry.parameter).ranks_summed == 1) continue;
    fail("backward", "the gradient of '{}' is already summed over the ranks; step or zero it first",
         entry.parameter->name);
  }
  next_ = 0;
  std::list<Listener> listeners;
  for (Entry& entry : entries_) {
    entry.ready = false;
    if (entry.expected) listeners.emplace_back(*this, entry);
  }
  const auto loss = static_cast<float>(backward());
  listeners.clear();
  for (Entry& entry : entries_) note_ready(entry);
  const double total = finish(loss);
  for (Entry& entry : entries_) {
    if (!entry.parameter->gradient.exists()) continue;
    GradientHistory::of(*entry.parameter).ranks_summed = ranks_.size();
  }
  return total;
}

void GradientExchange::note_ready(Entry& entry) {
  const std::lock_guard lock(mutex_);
  entry.ready = true;
  for (; next_ < entries_.size() && (entries_[next_].ready || !entries_[next_].expected); ++next_) {
    if (entries_[next_].expected) start_sum(entries_[next_]);
  }
}

void GradientExchange::start_sum(Entry& entry) {
  const Gradient& gradient = entry.parameter->gradient.fetch();
  if (gradient.touched().all()) return transport_of(ranks_).start_sum(gradient.values());
  entry.zeros = Buffer::zeros(entry.parameter->values.size());
  transport_of(ranks_).start_sum(entry.zeros.span());
}

double GradientExchange::finish(float loss) {
  Message own{std::vector<std::uint32_t>(entries_.size(), kDense), {loss}};
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    Gradient& gradient = entries_[i].parameter->gradient.fetch();
    if (gradient.touched().all()) continue;
    const auto rows = gradient.touched().listed();
    own.words[i] = static_cast<std::uint32_t>(rows.size());
    own.words.insert(own.words.end(), rows.begin(), rows.end());
    own.values.insert(own.values.end(), gradient.values().begin(), gradient.values().end());
    gradient.clear();  // All ranks add all rows in one order, to get the same bits.
  }
  Transport& transport = transport_of(ranks_);
  const auto words = transport.gather<std::uint32_t>(own.words);
  const auto values = transport.gather<float>(own.values);

  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const bool dense = std::ranges::any_of(words, [&](const auto& of) { return of[i] == kDense; });
    if (!std::exchange(entries_[i].expected, dense) && dense) start_sum(entries_[i]);
  }
  transport.finish_sums();
  for (Entry& entry : entries_) {
    const Buffer sum = std::exchange(entry.zeros, {});
    if (!entry.expected || entry.parameter->gradient.host().touched().all()) continue;
    entry.parameter->gradient.host().touch_all();
    std::ranges::copy(sum.span(), entry.parameter->gradient.host().row(0));
  }

  double total_loss = 0;
  for (int rank = 0; rank < transport.size; ++rank) {
    total_loss += values[rank].front();
    const std::uint32_t* rows = words[rank].data() + entries_.size();
    const float* next = values[rank].data() + 1;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const std::uint32_t count = words[rank][i];
      if (count == kDense || count == 0) continue;
      add_rows(*entries_[i].parameter, {rows, count}, next);
      rows += count;
      next += count * entries_[i].parameter->width;
    }
  }
  return total_loss;
}

}  // namespace copse::detail
