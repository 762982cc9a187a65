#include "scheduler/profile/needless.h"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/support/fail.h"
#include "scheduler/profile/cures.h"
#include "scheduler/profile/prices.h"

namespace copse::detail {
namespace {

/// The fewest elements of a table that is worth reporting.
constexpr std::size_t kLargeTable = 1U << 16U;

bool picks_rows(Op op) {
  return op == Op::pick_rows || op == Op::take_rows || op == Op::lookup_computed ||
         op == Op::gather || op == Op::take_strided || op == Op::slice;
}

/// Whether a cheap instruction reads or writes as much as a large table, in one piece.
bool is_as_large_as_table(const FinishedRound& round, ValueId id) {
  const Instruction& instruction = round.code[id];
  if (is_heavy(instruction.op) || instruction.attributes.cell != nullptr) return false;
  const BucketId bucket = instruction.origin.bucket;
  const auto is_large = [](const Operand& operand) { return operand.width >= kLargeTable; };
  return instruction.width >= kLargeTable ||
         (instruction.rows > 1 && bucket != kNone && round.buckets[bucket].size == 1 &&
          round.code.floats(id) >= kLargeTable) ||
         (instruction.rows == 1 && std::ranges::any_of(round.code.operands(id), is_large));
}

/// Lists, in order, the buckets of earlier rounds that a backward pass goes through or that those
/// read, and then the round's own.
void list_buckets(const FinishedRound& round, std::vector<BucketId>& buckets) {
  const auto sort_uniquely = [&] {
    std::ranges::sort(buckets);
    buckets.erase(std::unique(buckets.begin(), buckets.end()), buckets.end());
  };
  const IdRange<BucketId> own = round.buckets.of_round();
  buckets.clear();
  for (const Placement& placement : round.plan.placements) {
    const BucketId id = round.code[placement.value].origin.bucket;
    if (round.goes_back(placement.value) && id != kNone && id < own.first) buckets.push_back(id);
  }
  sort_uniquely();
  for (std::size_t i = 0, passed = buckets.size(); i < passed; ++i) {
    for (const NodeId operand : round.tape.nodes.operands(round.buckets[buckets[i]].first_node)) {
      if (round.buckets.placed(operand)) buckets.push_back(round.buckets.slot(operand).bucket);
    }
  }
  sort_uniquely();
  for (const BucketId id : own) buckets.push_back(id);
}

}  // namespace

std::span<const ValueId> Needless::count(const FinishedRound& round) {
  instructions_.assign(round.recomputed.begin(), round.recomputed.end());
  if (!instructions_.empty()) blame_recomputed(round);
  if (!round.is_continuation) blame_kept(round);
  blame_tables(round);
  std::ranges::sort(instructions_);
  return instructions_;
}

void Needless::blame_recomputed(const FinishedRound& round) {
  Case& found = cases_[cases_.find(Cause::recomputed, "")];
  for (const ValueId id : round.recomputed) {
    const double time = price_work(round, id);
    // A product's value is lost only under `infer`. Others may never have left a fused step.
    found.counted += {time, is_heavy(round.code[id].op) ? time : 0};
    if (!found.worsens(time)) continue;
    const std::string& place = round.place(round.code[id]);
    found.explanation =
        fmt::format("Values that had not been kept were computed again, such as {}{}{}.",
                    round.written_op(round.code[id]).name, place.empty() ? "" : " in ", place);
    found.cure = cure::kEvaluate;
  }
}

void Needless::blame_kept(const FinishedRound& round) {
  if (last_kept_.time > 0) cases_[kept_case_].counted += {-last_kept_.time, -last_kept_.saving};
  last_kept_ = {};
  if (round.is_backward || round.keep != Keep::everything || round.options.check_finite) return;
  const auto kept = static_cast<double>(round.plan.kept_floats * sizeof(float));
  if (price_footprint(round, kept) == 0) return;

  // Under `infer`, the outputs would remain, and at least one value and its operand at a time.
  std::size_t outputs = 0, largest = 0;
  for (const NodeId output : round.outputs) outputs += round.tape.floats_of(output);
  for (const auto& [value, storage, offset] : round.plan.placements) {
    if (storage == Storage::kept) largest = std::max(largest, round.code.floats(value));
  }
  const double needed =
      std::min(static_cast<double>((outputs + 2 * largest) * sizeof(float)), kept);
  const double time = price_footprint(round, kept) - price_footprint(round, needed);
  kept_case_ = cases_.find(Cause::kept, "");
  Case& found = cases_[kept_case_];
  found.counted += last_kept_ = {time, time};
  if (!found.worsens(kept - needed)) return;
  found.explanation = fmt::format(
      "An evaluation kept {:.1f} MiB of values, which no backward pass or later evaluation used.",
      (kept - needed) / (1 << 20));
  found.cure = cure::kInfer;
}

ParameterId Needless::table_in(const FinishedRound& round, NodeId node) const {
  if (!round.buckets.placed(node)) return kNone;
  const BucketId bucket = round.buckets.slot(node).bucket;
  const auto found = std::ranges::lower_bound(tables_, bucket, {}, &Table::bucket);
  return found != tables_.end() && found->bucket == bucket ? found->parameter : kNone;
}

ParameterId Needless::table_read_by(const FinishedRound& round, NodeId node) const {
  for (const NodeId operand : round.tape.nodes.operands(node)) {
    if (const ParameterId table = table_in(round, operand); table != kNone) return table;
  }
  return kNone;
}

// A graph may bind new parameters in every round, so each is looked at only once.
bool Needless::has_large_parameter(const Tape& tape) {
  for (; small_parameters_ < tape.parameters.size(); ++small_parameters_) {
    const BoundParameter& next = tape.parameters[ParameterId(small_parameters_)];
    if (next.state->values.size() >= kLargeTable) return true;
  }
  return false;
}

void Needless::list_tables(const FinishedRound& round) {
  const Tape& tape = round.tape;
  tables_.clear();
  read_in_part_.clear();
  list_buckets(round, buckets_);
  for (const BucketId id : buckets_) {
    const Bucket& bucket = round.buckets[id];
    const Signature& signature = tape.signatures[bucket.signature];
    const NodeId node = bucket.first_node;
    const std::size_t floats = tape.floats_of(node);
    if (signature.op == Op::lookup) read_in_part_.push_back(signature.parameter);
    if (signature.op == Op::parameter && floats >= kLargeTable) {
      tables_.push_back({id, signature.parameter});
    }
    const ParameterId table = is_heavy(signature.op) ? kNone : table_read_by(round, node);
    if (table == kNone) continue;
    const std::size_t size = tape.parameters[table].state->values.size();
    const auto is_fixed_in_advance = [&](NodeId operand) {
      const Op op = tape.signature_of(operand).op;
      return table_in(round, operand) != kNone || op == Op::parameter || op == Op::full;
    };
    if (picks_rows(signature.op) && 2 * floats * bucket.size < size) {
      read_in_part_.push_back(table);
    } else if (std::ranges::all_of(tape.nodes.operands(node), is_fixed_in_advance)) {
      tables_.push_back({id, table});
    }
  }
  std::ranges::sort(read_in_part_);
}

// Cheap ops on all of a table are needless if the samples read only some of its rows. So are their
// gradients, and the update of every row.
void Needless::blame_tables(const FinishedRound& round) {
  const Tape& tape = round.tape;
  if (!has_large_parameter(tape)) return;
  bool has_list = false;
  for (const Step& step : round.plan.steps) {
    if (step.work < kLargeTable) continue;
    for (const Placement& placement : round.plan.placements_of(step)) {
      if (!is_as_large_as_table(round, placement.value)) continue;
      if (!std::exchange(has_list, true)) list_tables(round);
      const Instruction& instruction = round.code[placement.value];
      const bool is_gradient = instruction.op == Op::accumulate;
      const NodeId node = round.first_node(instruction);
      ParameterId table = is_gradient ? instruction.parameter : kNone;
      if (table == kNone && node != kNone) table = table_in(round, node);
      if (table == kNone && node != kNone) table = table_read_by(round, node);
      if (table == kNone || !std::ranges::binary_search(read_in_part_, table)) continue;

      instructions_.push_back(placement.value);
      const ParameterState& state = *tape.parameters[table].state;
      Case& found = cases_[cases_.find(Cause::table, "")];
      const double work = price_work(round, placement.value);
      const double time = work + (is_gradient ? price_update(state.values.size(), round.speed) : 0);
      found.counted += {time, time};
      if (is_gradient || round.goes_back(placement.value) || !found.worsens(work)) continue;
      constexpr std::size_t kLongestName = 60;
      const std::string& place = round.place(instruction);
      found.explanation = fmt::format(
          "The samples read only some rows of '{}' {}, but {}{}{} works on all of it.{}",
          shortened(state.name, kLongestName), state.shape, round.written_op(instruction).name,
          place.empty() ? "" : " in ", place,
          round.is_backward ? " That also makes its gradient dense." : "");
      found.cure = cure::kLookUpFirst;
    }
  }
}

}  // namespace copse::detail
