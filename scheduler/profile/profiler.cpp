#include "scheduler/profile/profiler.h"

#include <algorithm>

#include "devices/cuda/driver.h"

namespace copse {
namespace detail {

void Profiler::begin_graph() {
  if (options_.profiling != Profiling::trace) return;
  const std::lock_guard lock(mutex_);
  diagnosis_.begin_graph();
}

void Profiler::add(Evaluated evaluation) {
  if (options_.profiling == Profiling::off) return;
  const std::lock_guard lock(mutex_);
  evaluation.recording = std::min(std::max(evaluation.recording, since_), evaluation.planning);
  counters_.count(evaluation);
  if (options_.profiling != Profiling::trace) return;
  diagnosis_.examine(evaluation, options_.policy);
  trace_.add(evaluation);
}

void Profiler::add_update(Instant begin, Instant end) {
  if (options_.profiling == Profiling::off) return;
  const std::lock_guard lock(mutex_);
  counters_.count_update(seconds_between(begin, end));
  if (options_.profiling == Profiling::trace) {
    trace_.add({Span::Kind::update, std::this_thread::get_id(), begin, end});
  }
}

void Profiler::reset() {
  const std::lock_guard lock(mutex_);
  since_ = Instant::clock::now();
  counters_ = {};
  diagnosis_ = {};
  trace_ = {};
}

Profile Profiler::profile(std::span<Profiler* const> profilers) {
  Counters counters;
  Diagnosis diagnosis;
  TraceLog trace;
  for (Profiler* profiler : profilers) {
    const std::lock_guard lock(profiler->mutex_);
    counters += profiler->counters_;
    diagnosis += profiler->diagnosis_;
    trace += profiler->trace_;
  }
  const ExecutorOptions& options = profilers.front()->options_;
  Profile profile = counters.profile(options.device == DeviceKind::cuda ? int{cuda::kWorkStreams}
                                                                        : options.threads);
  profile.findings = diagnosis.findings();
  if (options.profiling == Profiling::trace) {
    profile.trace = std::make_shared<TraceLog>(std::move(trace));
  }
  return profile;
}

}  // namespace detail

Scope::Scope(Graph& graph, std::string_view name)
    : tape_(detail::Tape::of(graph)), outer_(tape_.context().scope) {
  tape_.enter_scope(tape_.scopes().find_or_add(outer_, name));
}

Scope::~Scope() { tape_.enter_scope(outer_); }

void annotate(Expr x, std::string_view text) {
  detail::Tape& tape = detail::Tape::of(x, "annotate");
  tape.annotate(tape.node(x, "annotate"), text);
}

}  // namespace copse
