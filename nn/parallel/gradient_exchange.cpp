#include "nn/parallel/gradient_exchange.h"

#include <algorithm>
#include <utility>

#include "nn/parallel/transport.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// Stands for a number of rows, in a gradient that has them all.
constexpr std::uint32_t kDense = UINT32_MAX;

/// What one rank tells the others.
struct Message {
  /// For each parameter a number of rows, and then all the rows.
  std::vector<std::uint32_t> words;
  /// The loss, and then those rows.
  std::vector<float> values;
};

void add_rows(ParameterState& parameter, std::span<const std::uint32_t> rows, const float* values) {
  parameter.gradient.touch(rows);
  for (const std::uint32_t row : rows) {
    float* sum = parameter.gradient.row(row);
    std::transform(sum, sum + parameter.width, values, sum, std::plus());
    values += parameter.width;
  }
}

}  // namespace

GradientExchange::GradientExchange(const ParameterSet& parameters, const Communicator& ranks)
    : ranks_(ranks) {
  for (const Parameter& parameter : parameters) entries_.push_back({state_of(parameter)});
}

double GradientExchange::around(const std::function<float()>& backward) {
  const auto stop_listening = [&] {
    for (Entry& entry : entries_) entry.parameter->on_gradient = nullptr;
  };
  for (const Entry& entry : entries_) {
    if (entry.parameter->ranks_summed == 1) continue;
    fail("backward", "the gradient of '{}' is already summed over the ranks; step or zero it first",
         entry.parameter->name);
  }
  next_ = 0;
  float loss = 0;
  try {
    for (Entry& entry : entries_) {
      entry.ready = false;
      if (entry.expected) entry.parameter->on_gradient = [this, &entry] { note_ready(entry); };
    }
    loss = backward();
  } catch (...) {
    stop_listening();
    throw;
  }
  stop_listening();
  for (Entry& entry : entries_) note_ready(entry);
  const double total = finish(loss);
  for (Entry& entry : entries_) {
    if (entry.parameter->has_gradient()) entry.parameter->ranks_summed = ranks_.size();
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
  const Gradient& gradient = entry.parameter->fetch_gradient();
  if (gradient.touched().all()) return transport_of(ranks_).start_sum(gradient.values());
  entry.stand_in = Buffer::zeros(entry.parameter->values.size());
  transport_of(ranks_).start_sum(entry.stand_in.span());
}

double GradientExchange::finish(float loss) {
  Message own{std::vector<std::uint32_t>(entries_.size(), kDense), {loss}};
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    Gradient& gradient = entries_[i].parameter->fetch_gradient();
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
    const Buffer sum = std::exchange(entry.stand_in, {});
    if (!entry.expected || entry.parameter->gradient.touched().all()) continue;
    entry.parameter->gradient.touch_all();
    std::ranges::copy(sum.span(), entry.parameter->gradient.row(0));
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
