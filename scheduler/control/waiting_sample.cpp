#include "scheduler/control/waiting_sample.h"

#include <list>

#include <copse/control.h>

#include "runtime/support/fail.h"

namespace copse {
namespace detail {
namespace {

/// Not a `std::exception`, so that a sample's own handlers leave it alone.
struct Unwinding {};

/// The one that most of the wants come from, if there is such a majority: Boyer and Moore's vote.
const ValueRead& commonest_read(std::span<Want* const> wants) {
  const ValueRead* leader = &wants.front()->read;
  Index lead = 0;
  for (const Want* want : wants) {
    if (lead < 0) {
      leader = &want->read;
      lead = 0;
    }
    lead += want->read.site.file == leader->site.file && want->read.site.line == leader->site.line
                ? 1
                : -1;
  }
  return *leader;
}

}  // namespace

bool evaluate_together(Tape& tape, std::span<Want* const> wants) try {
  Want all;
  for (const Want* want : wants) {
    all.nodes.insert(all.nodes.end(), want->nodes.begin(), want->nodes.end());
    if (want->keep == Keep::everything) all.keep = Keep::everything;
  }
  if (!wants.empty()) tape.note_read(commonest_read(wants));
  tape.evaluate(all.nodes, all.keep);
  return true;
} catch (...) {
  return false;
}

bool evaluate_alone(Tape& tape, Want& want) try {
  want.error = nullptr;
  tape.note_read(want.read);
  tape.evaluate(want.nodes, want.keep);
  return true;
} catch (...) {
  want.error = std::current_exception();
  return false;
}

WaitingSample::WaitingSample(Tape& tape, const RecordingContext& context,
                             std::function<void()> function)
    : tape_(tape),
      context_(context),
      function_(std::move(function)),
      fiber_(tape.evaluator().stacks(), [this] { run(); }) {
  context_.waiter = this;
  context_.lent = true;
  resume();
}

WaitingSample::~WaitingSample() {
  unwinding_ = true;
  if (!finished()) resume();
}

void WaitingSample::resume() {
  const RecordingContext outer = tape_.switch_context(context_);
  fiber_.resume();
  context_ = tape_.switch_context(outer);
}

void WaitingSample::run() noexcept {
  try {
    function_();
  } catch (...) {
    error_ = std::current_exception();
  }
}

void WaitingSample::wait(std::span<const NodeId> nodes, Keep keep) {
  // From within a sample of another graph, pausing would leave that graph in the middle of its
  // turn.
  if (!fiber_.is_current()) return tape_.evaluator().evaluate(nodes, keep);
  if (!unwinding_) {
    want_.read = tape_.last_read();
    want_.nodes.assign(nodes.begin(), nodes.end());
    want_.keep = keep;
    fiber_.pause();
  }
  if (!unwinding_) {
    if (want_.error) std::rethrow_exception(std::exchange(want_.error, nullptr));
  } else if (std::uncaught_exceptions() == 0) {
    throw Unwinding();
  } else {
    tape_.evaluator().evaluate(nodes, keep);  // For a destructor, which must not be thrown at.
  }
}

}  // namespace detail

void for_each_sample(Graph& graph, Index count, const std::function<void(Index)>& sample) {
  using namespace detail;
  if (count < 0 || count > kNone) fail("for_each_sample", "{} is not a number of samples", count);
  if (!sample) fail("for_each_sample", "the sample's function is empty");

  Tape& tape = Tape::of(graph);
  RecordingContext context = tape.context();
  std::list<WaitingSample> waiting;
  const auto settle = [&](auto position) {
    if (position->error()) std::rethrow_exception(position->error());
    if (position->finished()) waiting.erase(position);
  };
  std::vector<Want*> wants;
  for (Index next = 0; next < count || !waiting.empty();) {
    for (; next < count && (waiting.empty() || !tape.evaluator().stacks().crowded()); ++next) {
      if (context.waiter == nullptr) context.sample = narrow(next);  // Or it is part of a sample.
      settle(waiting.emplace(waiting.end(), tape, context, [&sample, next] { sample(next); }));
    }
    wants.clear();
    for (WaitingSample& each : waiting) wants.push_back(&each.want());
    if (!evaluate_together(tape, wants)) {
      for (Want* want : wants) evaluate_alone(tape, *want);
    }
    for (auto position = waiting.begin(); position != waiting.end();) {
      position->resume();
      settle(position++);
    }
  }
}

}  // namespace copse
