#include "scheduler/control/waiting_sample.h"

#include <list>
#include <ranges>

#include <copse/control.h>

#include "runtime/support/fail.h"

namespace copse {
namespace detail {
namespace {

/// Thrown into a waiting sample to end it. It is no `std::exception`, so that the sample's own
/// handlers leave it alone.
struct Unwinding {};

/// The call site that most of the reads come from, if there is such a majority. This is Boyer and
/// Moore's vote.
const ValueRead& commonest_cause(std::span<PendingRead* const> reads) {
  const ValueRead* leader = &reads.front()->cause;
  Index lead = 0;
  for (const PendingRead* read : reads) {
    if (lead < 0) {
      leader = &read->cause;
      lead = 0;
    }
    lead += read->cause.site.file == leader->site.file && read->cause.site.line == leader->site.line
                ? 1
                : -1;
  }
  return *leader;
}

}  // namespace

bool evaluate_together(Recorder& recorder, std::span<PendingRead* const> reads) try {
  PendingRead all;
  for (const PendingRead* read : reads) {
    all.nodes.insert(all.nodes.end(), read->nodes.begin(), read->nodes.end());
    if (read->keep == Keep::everything) all.keep = Keep::everything;
  }
  if (!reads.empty()) recorder.note_read(commonest_cause(reads));
  recorder.evaluate(all.nodes, all.keep);
  return true;
} catch (...) {
  return false;
}

bool evaluate_alone(Recorder& recorder, PendingRead& read) try {
  read.error = nullptr;
  recorder.note_read(read.cause);
  recorder.evaluate(read.nodes, read.keep);
  return true;
} catch (...) {
  read.error = std::current_exception();
  return false;
}

WaitingSample::WaitingSample(Recorder& recorder, Collector& collector,
                             const RecordingContext& context, std::function<void()> function)
    : recorder_(recorder),
      collector_(collector),
      context_(context),
      function_(std::move(function)),
      fiber_(recorder.evaluator().stacks(), [this] { run(); }) {
  context_.waiter = this;
  context_.lent = true;
  resume();
}

WaitingSample::~WaitingSample() {
  unwinding_ = true;
  if (!finished()) resume();
}

void WaitingSample::resume() {
  const RecordingContext outer = recorder_.switch_context(context_);
  first_of_turn_ = recorder_.tape().nodes.end_id();
  fiber_.resume();
  context_ = recorder_.switch_context(outer);
}

void WaitingSample::run() noexcept {
  try {
    function_();
  } catch (...) {
    error_ = std::current_exception();
  }
}

void WaitingSample::wait(std::span<const NodeId> nodes, Keep keep) {
  // The read may come from a sample of another graph, nested within this one. That is on another
  // stack, which this fiber cannot pause, so it is evaluated at once.
  if (!fiber_.is_current()) return recorder_.evaluator().evaluate(nodes, keep);
  if (!unwinding_) {
    read_.cause = recorder_.last_read();
    read_.nodes.assign(nodes.begin(), nodes.end());
    read_.keep = keep;
    if (const NodeId end = recorder_.tape().nodes.end_id(); end > first_of_turn_) {
      held_.push_back({first_of_turn_, end});
    }
    fiber_.pause();
  }
  if (!unwinding_) {
    if (read_.error) std::rethrow_exception(std::exchange(read_.error, nullptr));
  } else if (std::uncaught_exceptions() == 0) {
    throw Unwinding();
  } else {
    // A destructor is reading, and must not get an exception.
    recorder_.evaluator().evaluate(nodes, keep);
  }
}

void WaitingSample::release() {
  const NodeId end = recorder_.tape().nodes.end_id();
  for (const IdRange<NodeId>& nodes : held_) recorder_.release(nodes);
  recorder_.release({std::exchange(first_of_turn_, end), end});
  held_.clear();
  collector_.note_release();
  // While an exception is in flight this may be a destructor, to which a wait must not throw.
  if (fiber_.is_current() && !unwinding_ && std::uncaught_exceptions() == 0) {
    standing_ = Collector::Standing::gathered;
    while (collector_.is_gathering()) wait({}, Keep::outputs);
  }
  standing_ = Collector::Standing::busy;
}

void record_samples(Recorder& recorder, Index first, Index last,
                    const std::function<void(Index)>& sample) {
  RecordingContext context = recorder.context();
  Collector collector;
  std::list<WaitingSample> waiting;
  // Called from within a sample, its functions all count as parts of that sample.
  const bool is_nested = context.waiter != nullptr;
  const auto settle = [&](auto position) {
    if (position->error()) std::rethrow_exception(position->error());
    if (position->finished()) waiting.erase(position);
  };
  const auto has_room = [&] {
    return !collector.is_gathering() && recorder.evaluator().stacks().has_room();
  };
  std::vector<PendingRead*> reads;
  for (Index next = first; next < last || !waiting.empty();) {
    for (; next < last && (waiting.empty() || has_room()); ++next) {
      if (!is_nested) context.sample = narrow(next);
      settle(waiting.emplace(waiting.end(), recorder, collector, context,
                             [&sample, next] { sample(next); }));
    }
    reads.clear();
    for (WaitingSample& each : waiting) reads.push_back(&each.pending_read());
    if (!evaluate_together(recorder, reads)) {
      for (PendingRead* read : reads) evaluate_alone(recorder, *read);
    }
    const auto standings = std::views::transform(waiting, &WaitingSample::standing);
    if (!is_nested && collector.is_time_to_collect(recorder.evaluator(), standings)) {
      recorder.drop_released();
    }
    for (auto position = waiting.begin(); position != waiting.end();) {
      position->resume();
      settle(position++);
    }
  }
}

}  // namespace detail

void for_each_sample(Graph& graph, Index count, const std::function<void(Index)>& sample) {
  using namespace detail;
  if (count < 0 || count > kNone) fail("for_each_sample", "{} is not a number of samples", count);
  if (!sample) fail("for_each_sample", "the sample's function is empty");
  record_samples(Recorder::of(graph), 0, count, sample);
}

}  // namespace copse
