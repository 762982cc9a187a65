#include "scheduler/profile/counters.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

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
  totals_.recorded_ops += static_cast<Index>(round.recorded.nodes);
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
  step_times_.clear();
  if (!round.run.tiles.empty()) time_steps(round);
  for (const StepId id : plan.steps.ids()) count_step(round, id);
}

std::uint32_t Counters::id_of(WrittenOp op) {
  const auto [name, is_literal] = op;
  if (const auto found = ids_of_literals_.find(name); found != ids_of_literals_.end()) {
    return found->second;
  }
  auto named = op_ids_.find(std::string_view(name));
  if (named == op_ids_.end()) {
    for (Direction& each : passes_) {
      each.figures.ops.resize(op_ids_.size() + 1);
      each.figures.ops.back().name = name;
    }
    named = op_ids_.emplace(name, op_ids_.size()).first;
  }
  if (is_literal) ids_of_literals_.emplace(name, named->second);
  return named->second;
}

void Counters::time_steps(const FinishedRound& round) {
  const Plan& plan = round.plan;
  step_times_.resize(plan.steps.size());
  tracks_.clear();
  std::array<Instant, 2> first{Instant::max(), Instant::max()}, last{};
  for (const TileTime& tile : round.run.tiles) {
    const double seconds = seconds_between(tile.begin, tile.end);
    StepTime& time = step_times_[tile.step];
    time.busy += seconds;
    time.longest_tile = std::max(time.longest_tile, seconds);
    const std::size_t side = round.goes_back(plan.steps[tile.step]) ? 1 : 0;
    first[side] = std::min(first[side], tile.begin);
    last[side] = std::max(last[side], tile.end);
    if (std::ranges::find(tracks_, tile.track) == tracks_.end()) tracks_.push_back(tile.track);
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
      passes_[side].track_seconds +=
          seconds_between(first[side], last[side]) * narrow(tracks_.size());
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
  const auto count_in = [&](PartProfile& part, Index ops) {
    part.nodes += ops * instruction.rows;
    part.buckets += ops;
    part.flops += arithmetic;
    part.seconds += seconds;
    if (is_alone) (is_unmatched ? part.alone_unmatched : part.alone_out_of_step) += ops;
  };
  const CellProgram* cell = instruction.attributes.cell;
  if (!figures.scopes.empty()) {
    count_in(figures.scopes[round.scope(instruction).index()],
             cell == nullptr ? 1 : std::ssize(cell->steps));
  }
  if (cell != nullptr) return count_in(tally_of_cell(round, id), 1);
  count_in(figures.ops[id_of(round.written_op(instruction))], 1);
}

PartProfile& Counters::tally_of_cell(const FinishedRound& round, ValueId id) {
  const Instruction& instruction = round.code[id];
  auto found = tallies_.find(instruction.attributes.cell);
  if (found == tallies_.end()) [[unlikely]] {
    const ValueId forward = round.graph.values.results[instruction.origin.bucket].rows.first.value;
    CellTally tally =
        make_tally(round.tape, *round.code[forward].attributes.cell, round.first_node(instruction));
    tally.goes_back = round.goes_back(id);
    found = tallies_.emplace(instruction.attributes.cell, std::move(tally)).first;
  }
  return found.value().counts;
}

// A program does not know its nodes. But it has their ops in their order, so walking back from the
// last one finds them.
Counters::CellTally Counters::make_tally(const Tape& tape, const CellProgram& cell,
                                         NodeId last_node) {
  CellTally tally{};
  NodeId end = last_node + 1;
  const NodeId first = end - std::min(end.index(), kMostRunSize);
  for (const CellStep& step : std::views::reverse(cell.steps)) {
    NodeId node = end;
    while (node > first && tape.signature_of(node - 1).op != step.op) --node;
    if (node == first) continue;  // It only copies an output into place.
    end = node - 1;
    tally.ops.emplace_back(id_of({tape.written_op(end), true}),
                           ratio(work_of(step), cell.work_per_row));
  }
  return tally;
}

void Counters::add_tallies(bool backward, std::vector<PartProfile>& ops) const {
  for (const auto& [program, tally] : tallies_) {
    if (tally.goes_back != backward) continue;
    for (const auto& [id, share] : tally.ops) {
      PartProfile part = tally.counts;
      part.seconds *= share;
      add(part, ops[id]);
    }
  }
}

void Counters::forget_cells() {
  for (const bool backward : {false, true}) add_tallies(backward, pass(backward).figures.ops);
  tallies_.clear();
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
  work_ += other.work_;
  critical_path_ += other.critical_path_;
  for (std::size_t side = 0; side < passes_.size(); ++side) {
    PassProfile figures = other.passes_[side].figures;
    other.add_tallies(side == 1, figures.ops);
    add(figures, passes_[side].figures);
    passes_[side].track_seconds += other.passes_[side].track_seconds;
  }
  return *this;
}

Profile Counters::profile() const {
  Profile profile = totals_;
  profile.parallelism = ratio(work_, critical_path_);
  const auto finish = [&](const Direction& from, PassProfile& to) {
    add(from.figures, to);
    add(from.figures, profile);
    to.utilisation = ratio(to.kernel_seconds, from.track_seconds);
  };
  finish(passes_[0], profile.forward);
  finish(passes_[1], profile.backward);
  profile.utilisation =
      ratio(profile.kernel_seconds, passes_[0].track_seconds + passes_[1].track_seconds);
  return profile;
}

}  // namespace copse::detail
