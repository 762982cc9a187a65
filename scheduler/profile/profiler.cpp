#include "scheduler/profile/profiler.h"

#include <algorithm>

#include "runtime/tape/recorder.h"

namespace copse {
namespace detail {

void Profiler::begin_graph(bool forgot_cells) {
  if (options_.profiling == Profiling::off) return;
  const std::lock_guard lock(mutex_);
  diagnosis_->begin_graph();
  if (forgot_cells) counters_.forget_cells();
}

void Profiler::add(FinishedRound& round) {
  if (options_.profiling == Profiling::off) return;
  const std::lock_guard lock(mutex_);
  round.recording = std::min(std::max(round.recording, since_), round.planning);
  counters_.count(round);
  diagnosis_->add(round);
  if (options_.profiling == Profiling::trace) trace_.add(round);
}

void Profiler::add_update(Instant begin, Instant end, double estimate) {
  if (options_.profiling == Profiling::off) return;
  const std::lock_guard lock(mutex_);
  counters_.count_update(seconds_between(begin, end));
  diagnosis_->add_update(estimate);
  if (options_.profiling == Profiling::trace) {
    trace_.add({Span::Kind::update, std::this_thread::get_id(), begin, end});
  }
}

bool Profiler::needs_selection() {
  if (options_.profiling != Profiling::trace) return false;
  const std::lock_guard lock(mutex_);
  return !trace_.snapshot;
}

void Profiler::reset() {
  const std::lock_guard lock(mutex_);
  diagnosis_ = std::make_unique<Diagnosis>();
  since_ = Instant::clock::now();
  counters_ = {};
  trace_ = {};
}

Profile Profiler::profile(std::span<Profiler* const> profilers) {
  Counters counters;
  Diagnosis diagnosis;
  TraceLog trace;
  for (Profiler* profiler : profilers) {
    const std::lock_guard lock(profiler->mutex_);
    counters += profiler->counters_;
    diagnosis += *profiler->diagnosis_;
    trace += profiler->trace_;
  }
  const ExecutorOptions& options = profilers.front()->options_;
  Profile profile = counters.profile();
  diagnosis.conclude(options.device == DeviceKind::cpu, profile);
  if (options.profiling == Profiling::trace) {
    trace.clip_recording();
    profile.trace = std::make_shared<TraceLog>(std::move(trace));
  }
  return profile;
}

}  // namespace detail

Scope::Scope(Graph& graph, std::string_view name)
    : recorder_(detail::Recorder::of(graph)), outer_(recorder_.context().scope.index()) {
  recorder_.enter_scope(recorder_.provenance().scopes().find_or_add(detail::ScopeId(outer_), name));
}

Scope::~Scope() { recorder_.enter_scope(detail::ScopeId(outer_)); }

namespace {

[[gnu::noinline]] void annotate_in_general(Expr x, std::string_view text) {
  detail::Recorder& recorder = detail::Recorder::of(x, "annotate");
  if (recorder.keeps_annotations()) {
    recorder.provenance().annotate(recorder.node(x, "annotate"), text);
  }
}

}  // namespace

void annotate(Expr x, std::string_view text) {
  using detail::Recorder;
  if (!Recorder::is_recent(x) || Recorder::of(x, "annotate").keeps_annotations()) {
    annotate_in_general(x, text);
  }
}

}  // namespace copse
