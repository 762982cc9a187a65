#include "scheduler/profile/prices.h"

#include <algorithm>

#include "runtime/ir/cost.h"

namespace copse::detail {
namespace {

constexpr double kRecordNode = 2, kRecordArgument = 2.5, kRecordSizedNode = 16, kRecordCall = 45;
constexpr double kRecordSignature = 70, kRecordInputFloat = 0.15;

constexpr double kPlanRound = 400, kPlanNode = 6, kPlanUnit = 9, kPlanRef = 3;
constexpr double kPlanInstruction = 240, kPlanBackwardRow = 6;
constexpr double kReuseNode = 10, kReuseInstruction = 100;  // For a remembered plan.

constexpr double kLaunchRound = 100, kLaunchInstruction = 55;
// Products: their arithmetic, what a thin one lacks of it, and the floats that they read or write.
constexpr double kFlop = 0.0049, kMissingFlop = 0.0022, kProductFloat = 0.04;
constexpr double kMatmulFlop = 0.008, kMatmulFloat = 0.02;  // On top, for lack of a packed weight.
// Cheap ops: each row, and each unit of their work in cost.h.
constexpr double kRow = 0.7, kWork = 0.0047, kCopyWork = 0.016, kScatteredWork = 0.055;
/// An op as light as an addition spends the rest of its time on loads and stores. If those counted
/// as necessary, a product that was spelled with `mul` and `sum` would score above the real one.
constexpr double kLightArithmetic = 0.35;
constexpr double kCacheBytes = 1 << 20U, kUncachedByte = 0.035;
constexpr double kUpdateStep = 1000, kUpdateElement = 0.4;

constexpr double real(std::size_t count) { return static_cast<double>(count); }

/// Adds the work of an instruction on one thread.
void add_work(const FinishedRound& round, ValueId id, Cost& cost) {
  const Code& code = round.code;
  const Instruction& instruction = code[id];
  if (is_product(instruction.op)) {
    const double product = real(flops(code, id)) / round.speed.products;
    cost.necessary += kFlop * product;
    const auto [m, k, n, count] = instruction.attributes.dims.product();
    if (instruction.op != Op::matmul) {
      cost.data_movement += kProductFloat * instruction.rows * (k + n) / round.speed.cheap_ops;
      return;
    }
    std::size_t floats = code.floats(id);
    for (const Operand& operand : code.operands(id)) {
      floats += code.start(operand.widths(), instruction.rows);
    }
    cost.data_movement +=
        kMatmulFlop * product + kMatmulFloat * real(floats) / round.speed.cheap_ops;
    return;
  }
  const CellProgram* cell = instruction.attributes.cell;
  const std::size_t rows = instruction.rows * (cell == nullptr ? 1 : cell->steps.size());
  const double elements = real(work(code, id) - rows * kWorkPerRow) / round.speed.cheap_ops;
  cost.data_movement += kRow * real(rows) / round.speed.cheap_ops;
  switch (kernel_kind(instruction.op)) {
    using enum KernelKind;
    case take_strided:
    case add_strided:
    case gather:
    case scatter:
      cost.data_movement += kScatteredWork * elements;
      break;
    case copy:
    case fill:
    case expand:
      cost.data_movement += kCopyWork * elements;
      break;
    default:
      const bool is_light = info(instruction.op).work_per_element == info(Op::add).work_per_element;
      const double necessary = is_light ? kLightArithmetic : 1;
      cost.necessary += necessary * kWork * elements;
      cost.data_movement += (1 - necessary) * kWork * elements;
  }
}

double price_launch(const FinishedRound& round, const Step& step) {
  const double launch = kLaunchInstruction * step.placement_count / round.speed.launches;
  if (step.rows >= kRowsToHideWeight || !step.splits_weight()) return launch;
  return launch +
         kMissingFlop * real(step.work - step.flops) / round.speed.products / real(round.threads);
}

double price_recording(const TapeSize& added) {
  return kRecordNode * real(added.nodes) + kRecordSizedNode * real(added.sized_nodes) +
         kRecordCall * real(added.calls) + kRecordSignature * real(added.signatures) +
         kRecordArgument * real(added.arguments) + kRecordInputFloat * real(added.input_floats);
}

double price_planning(const FinishedRound& round, std::size_t backward_rows) {
  const double instructions = real(round.plan.placements.size());
  if (round.is_continuation) return kPlanInstruction * instructions;
  if (round.reused_plan) {
    return kReuseNode * real(round.recorded.nodes) + kReuseInstruction * instructions;
  }
  return kPlanRound + kPlanNode * real(round.recorded.nodes) + kPlanUnit * round.nodes.size() +
         kPlanRef * real(round.code.mark().refs - round.first_ref) +
         kPlanInstruction * instructions + kPlanBackwardRow * real(backward_rows);
}

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
  for (const auto part :
       {&Cost::necessary, &Cost::data_movement, &Cost::needless, &Cost::small_steps,
        &Cost::idle_threads, &Cost::updates, &Cost::recording, &Cost::planning}) {
    this->*part += other.*part;
  }
  return *this;
}

Cost price_round(const FinishedRound& round, std::span<const ValueId> needless) {
  const Plan& plan = round.plan;
  Cost cost, spared;
  std::size_t backward_rows = 0;
  for (const Placement& placement : plan.placements) {
    const ValueId id = placement.value;
    add_work(round, id, std::ranges::binary_search(needless, id) ? spared : cost);
    if (round.goes_back(id)) backward_rows += round.code[id].rows;
  }
  cost.needless = spared.kernels();
  if (round.threads > 1) {
    // The critical path gains nothing from threads, and all else is shared among them.
    const double share = 1 / real(round.threads);
    cost.idle_threads = cost.kernels() * ratio(plan.critical_path, plan.work) * (1 - share);
    for (double* part : {&cost.necessary, &cost.data_movement, &cost.needless}) {
      *part *= share;
    }
  }
  cost.data_movement +=
      price_footprint(round, real((plan.kept_floats + plan.temporary_floats) * sizeof(float)));
  cost.small_steps = kLaunchRound;
  for (const Step& step : plan.steps) cost.small_steps += price_launch(round, step);
  cost.recording = price_recording(round.recorded);
  cost.planning = price_planning(round, backward_rows);
  return cost;
}

double price_update(std::size_t elements, const DeviceSpeed& speed) {
  return kUpdateStep + kUpdateElement * real(elements) / speed.cheap_ops;
}

double price_work(const FinishedRound& round, ValueId id) {
  Cost cost;
  add_work(round, id, cost);
  return cost.kernels() / real(round.threads);
}

double price_small_step(const FinishedRound& round, const Step& step) {
  return price_launch(round, step) +
         (round.reused_plan ? kReuseInstruction : kPlanInstruction) * step.placement_count;
}

double price_empty_round(const FinishedRound& round) {
  return kLaunchRound + (round.reused_plan ? 0 : kPlanRound) +
         kRecordSignature * real(round.recorded.signatures);
}

double price_loose_nodes(const FinishedRound& round, double count) {
  return count * (kRecordNode + 2 * kRecordArgument +
                  (round.reused_plan ? kReuseNode : kPlanNode + kPlanUnit));
}

double price_footprint(const FinishedRound& round, double bytes) {
  return kUncachedByte * std::max(bytes - kCacheBytes, 0.0) / round.speed.cheap_ops /
         real(round.threads);
}

}  // namespace copse::detail
