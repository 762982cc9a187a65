#include "scheduler/profile/counters.h"

#include <algorithm>
#include <bit>
#include <map>

#include "runtime/ir/cost.h"

namespace copse::detail {
namespace {

constexpr Index kFloat = sizeof(float);

void add(const PartProfile& part, PartProfile& total) {
  for (const auto sum : {&PartProfile::nodes, &PartProfile::buckets, &PartProfile::alone_unmatched,
                         &PartProfile::alone_out_of_step}) {
    total.*sum += part.*sum;
  }
  total.flops += part.flops;
  total.seconds += part.seconds;
}

/// Adds up those with one name, and drops those that never ran. The most nodes come first.
std::vector<PartProfile> consolidated(const std::vector<PartProfile>& parts) {
  std::map<std::string, PartProfile> by_name;
  for (const PartProfile& part : parts) {
    if (part.buckets > 0) {
      add(part, by_name.try_emplace(part.name, PartProfile{part.name}).first->second);
    }
  }
  std::vector<PartProfile> result;
  result.reserve(by_name.size());
  for (const auto& [name, part] : by_name) result.push_back(part);
  std::ranges::stable_sort(result, std::greater(), [](const PartProfile& part) {
    return std::pair(part.seconds, part.nodes);
  });
  return result;
}

void add(const PassProfile& pass, PassProfile& total) {
  for (const auto sum : {&PassProfile::kernels, &PassProfile::rows, &PassProfile::matmul_kernels,
                         &PassProfile::matmul_lower_bound, &PassProfile::gathers,
                         &PassProfile::bytes_gathered, &PassProfile::bytes_copied}) {
    total.*sum += pass.*sum;
  }
  for (const auto sum :
       {&PassProfile::flops, &PassProfile::kernel_seconds, &PassProfile::critical_path_seconds}) {
    total.*sum += pass.*sum;
  }
  for (std::size_t bin = 0; bin < PassProfile::kBins; ++bin) {
    total.rows_histogram[bin] += pass.rows_histogram[bin];
  }
  total.peak_bytes = std::max(total.peak_bytes, pass.peak_bytes);
  for (const auto parts : {&PassProfile::ops, &PassProfile::scopes}) {
    (total.*parts).insert((total.*parts).end(), (pass.*parts).begin(), (pass.*parts).end());
    total.*parts = consolidated(total.*parts);
  }
}

}  // namespace

void Counters::count(const FinishedRound& round) {
  const Plan& plan = round.plan;
  if (!round.is_continuation) {
    ++totals_.evaluations;
    totals_.repeated_ops += round.buckets.repeats();
  }
  totals_.recorded_ops += round.recorded_ops;
  totals_.recomputed_ops += round.recomputed_ops;
  totals_.launches += round.run.launches;
  totals_.uploads += round.run.uploads;
  totals_.host_kernels += round.run.host_steps;
  totals_.seconds.record += seconds_between(round.recording, round.planning);
  totals_.seconds.plan += seconds_between(round.planning, round.running);
  totals_.seconds.execute += seconds_between(round.running, round.done);
  work_ += static_cast<double>(plan.work);
  critical_path_ += static_cast<double>(plan.critical_path);

  // In a round with a backward pass, the forward pass keeps all that it stores. So the temporaries
  // are then all the backward pass's, and the scratch counts with them.
  const Index temporary = static_cast<Index>(plan.temporary_floats + round.scratch_floats) * kFloat;
  const Index all = static_cast<Index>(round.held_bytes) +
                    static_cast<Index>(plan.kept_floats) * kFloat + temporary;
  const Index going_back = round.is_backward ? temporary : 0;
  const auto raise = [](Index& peak, Index bytes) { peak = std::max(peak, bytes); };
  raise(totals_.peak_bytes, all);
  raise(pass(false).figures.peak_bytes, all - going_back);
  raise(pass(true).figures.peak_bytes, going_back);

  const ScopeNames& names = round.tape.provenance.scopes();
  for (Direction& each : passes_) {
    std::vector<PartProfile>& scopes = each.figures.scopes;
    while (names.size() > 1 && scopes.size() < names.size()) {
      scopes.push_back({names.path(ScopeId(scopes.size()))});
    }
  }
  time_steps(round);
  for (const StepId id : plan.steps.ids()) count_step(round, id);
}

void Counters::time_steps(const FinishedRound& round) {
  const Plan& plan = round.plan;
  step_times_.assign(round.run.tiles.empty() ? 0 : plan.steps.size(), {});
  std::array<Instant, 2> first{Instant::max(), Instant::max()}, last{};
  for (const TileTime& tile : round.run.tiles) {
    const double seconds = seconds_between(tile.begin, tile.end);
    StepTime& time = step_times_[tile.step];
    time.busy += seconds;
    time.longest_tile = std::max(time.longest_tile, seconds);
    const std::size_t side = round.goes_back(plan.steps[tile.step]) ? 1 : 0;
    first[side] = std::min(first[side], tile.begin);
    last[side] = std::max(last[side], tile.end);
  }

  std::array<double, 2> longest{};
  const auto extend = [](std::array<double, 2>& path, const std::array<double, 2>& other) {
    if (other[0] + other[1] > path[0] + path[1]) path = other;
  };
  for (const StepId id : step_times_.ids()) {
    std::array<double, 2> path = step_times_[id].path_before;
    path[round.goes_back(plan.steps[id]) ? 1 : 0] += step_times_[id].longest_tile;
    extend(longest, path);
    for (const StepId next : plan.successors_of(plan.steps[id])) {
      extend(step_times_[next].path_before, path);
    }
  }
  for (std::size_t side = 0; side < passes_.size(); ++side) {
    passes_[side].figures.critical_path_seconds += longest[side];
    if (first[side] < last[side]) {
      passes_[side].span_seconds += seconds_between(first[side], last[side]);
    }
  }
}

void Counters::count_step(const FinishedRound& round, StepId id) {
  const Step& step = round.plan.steps[id];
  const double seconds = step_times_.empty() ? 0 : step_times_[id].busy;
  PassProfile& figures = pass(round.goes_back(step)).figures;
  ++figures.kernels;
  figures.rows += step.rows;
  ++figures.rows_histogram[std::min<std::size_t>(std::bit_width(step.rows / 2),
                                                 PassProfile::kBins - 1)];
  figures.kernel_seconds += seconds;

  const auto wasted = static_cast<double>(waste(step));
  wasted_work_ += wasted;
  useful_work_ += static_cast<double>(step.work + overhead(step)) - wasted;
  for (const Placement& placement : round.plan.placements_of(step)) {
    const double share = seconds > 0 ? ratio(work(round.code, placement.value), step.work) : 0;
    count_instruction(round, placement.value, share * seconds);
  }
}

void Counters::count_instruction(const FinishedRound& round, ValueId id, double seconds) {
  const Code& code = round.code;
  const Instruction& instruction = code[id];
  PassProfile& figures = pass(round.goes_back(id)).figures;
  double arithmetic = 0;
  if (is_product(instruction.op)) {
    figures.flops += arithmetic = static_cast<double>(flops(code, id));
    ++figures.matmul_kernels;
    if (!instruction.origin.beyond_bound) ++figures.matmul_lower_bound;
  } else if (has_trait(instruction.op, kMoves)) {
    figures.bytes_copied += static_cast<Index>(code.floats(id)) * kFloat;
  }
  for (const Operand& operand : code.operands(id)) {
    if (operand.kind == Operand::Kind::view) continue;
    figures.gathers += operand.kind == Operand::Kind::gather ? 1 : 0;
    const std::size_t mean_width =
        code.start(operand.widths(), instruction.rows) / instruction.rows;
    figures.bytes_gathered +=
        static_cast<Index>(code.listed_refs(operand, instruction.rows).size() * mean_width) *
        kFloat;
  }

  const Buckets& buckets = round.buckets;
  const bool is_alone = instruction.rows == 1 && instruction.origin.bucket != kNone;
  const bool is_unmatched = is_alone && buckets[instruction.origin.bucket].only_one;
  const auto count_in = [&](PartProfile& part, Index ops, double share) {
    part.nodes += ops * instruction.rows;
    part.buckets += ops;
    part.flops += arithmetic;
    part.seconds += share * seconds;
    if (is_alone) (is_unmatched ? part.alone_unmatched : part.alone_out_of_step) += ops;
  };
  const CellProgram* cell = instruction.attributes.cell;
  if (!figures.scopes.empty()) {
    count_in(figures.scopes[round.scope(instruction).index()],
             cell == nullptr ? 1 : std::ssize(cell->steps), 1);
  }
  if (cell == nullptr) return count_in(figures.ops[static_cast<std::size_t>(instruction.op)], 1, 1);
  for (const CellStep& step : cell->steps) {
    const double share = seconds > 0 ? ratio(work_of(step), cell->work_per_row) : 0;
    count_in(figures.ops[static_cast<std::size_t>(step.op)], 1, share);
  }
}

Counters& Counters::operator+=(const Counters& other) {
  for (const auto sum :
       {&Profile::evaluations, &Profile::recorded_ops, &Profile::repeated_ops,
        &Profile::recomputed_ops, &Profile::launches, &Profile::uploads, &Profile::host_kernels}) {
    totals_.*sum += other.totals_.*sum;
  }
  totals_.peak_bytes = std::max(totals_.peak_bytes, other.totals_.peak_bytes);
  totals_.seconds.record += other.totals_.seconds.record;
  totals_.seconds.plan += other.totals_.seconds.plan;
  totals_.seconds.execute += other.totals_.seconds.execute;
  for (const auto sum : {&Counters::work_, &Counters::critical_path_, &Counters::useful_work_,
                         &Counters::wasted_work_}) {
    this->*sum += other.*sum;
  }
  for (std::size_t side = 0; side < passes_.size(); ++side) {
    PassProfile named = other.passes_[side].figures;
    for (std::size_t op = 0; op < kOps.size(); ++op) named.ops[op].name = kOps[op].name;
    add(named, passes_[side].figures);
    passes_[side].span_seconds += other.passes_[side].span_seconds;
  }
  return *this;
}

Profile Counters::profile(int tracks) const {
  Profile profile = totals_;
  profile.efficiency = ratio(useful_work_, useful_work_ + wasted_work_);
  profile.parallelism = ratio(work_, critical_path_);
  const auto finish = [&](const Direction& from, PassProfile& to) {
    add(from.figures, to);
    add(from.figures, profile);
    to.utilisation = ratio(to.kernel_seconds, from.span_seconds * tracks);
  };
  finish(passes_[0], profile.forward);
  finish(passes_[1], profile.backward);
  profile.utilisation =
      ratio(profile.kernel_seconds, (passes_[0].span_seconds + passes_[1].span_seconds) * tracks);
  return profile;
}

}  // namespace copse::detail
