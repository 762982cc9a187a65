#include "scheduler/profile/trace_log.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/support/fail.h"
#include "scheduler/profile/finished_round.h"

namespace copse::detail {

namespace {

std::string name_of_step(const FinishedRound& round, const Step& step) {
  constexpr std::size_t kLongest = 40;
  const Instruction& leader = round.code[round.plan.leader(step)];
  if (leader.attributes.cell != nullptr) return "cell";
  return shortened(round.written_op(leader).name, kLongest);
}

}  // namespace

void TraceLog::add(Span span) {
  if (spans.size() < kMostSpans) return spans.push_back(std::move(span));
  ++spans_left_out;
}

void TraceLog::add(const FinishedRound& round) {
  const std::thread::id self = std::this_thread::get_id();
  add({Span::Kind::record, self, round.recording, round.planning});
  add({Span::Kind::plan, self, round.planning, round.running});
  for (const TileTime& tile : round.run.tiles) {
    if (spans.size() == kMostSpans) {
      ++spans_left_out;
      continue;
    }
    const Step& step = round.plan.steps[tile.step];
    add({round.goes_back(step) ? Span::Kind::backward : Span::Kind::forward, tile.track, tile.begin,
         tile.end, name_of_step(round, step), step.flops > 0 || step.kind == StepKind::custom,
         tile.step, step.rows, step.placement_count});
  }
  // Only a round of twice the size replaces the snapshot, so that few rounds pay for making one.
  if (round.reused_plan) return;
  if (!snapshot || round.nodes.size() > 2 * snapshot->node_count) {
    snapshot.emplace(round);
  }
}

TraceLog& TraceLog::operator+=(const TraceLog& other) {
  spans.insert(spans.end(), other.spans.begin(), other.spans.end());
  std::ranges::stable_sort(spans, {}, &Span::begin);
  const std::size_t kept = std::min(spans.size(), kMostSpans);
  spans_left_out += other.spans_left_out + static_cast<Index>(spans.size() - kept);
  spans.resize(kept);
  if (other.snapshot && (!snapshot || other.snapshot->node_count > snapshot->node_count)) {
    snapshot = other.snapshot;
  }
  return *this;
}

void TraceLog::clip_recording() {
  std::map<Track, std::set<Instant>> edges;
  for (const Span& span : spans) {
    if (span.kind != Span::Kind::record) edges[span.track].insert(span.begin);
    edges[span.track].insert(span.end);
  }
  for (Span& span : spans) {
    if (span.kind != Span::Kind::record) continue;
    const std::set<Instant>& on_track = edges[span.track];
    const auto end = on_track.find(span.end);
    if (end != on_track.begin()) span.begin = std::max(span.begin, *std::prev(end));
  }
  std::ranges::stable_sort(spans, {}, &Span::begin);
}

const TraceLog& trace_of(const Profile& profile, const char* where) {
  if (!profile.trace) fail(where, "it needs a profile from an executor with Profiling::trace");
  return *profile.trace;
}

}  // namespace copse::detail
