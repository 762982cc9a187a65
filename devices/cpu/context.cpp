#include "devices/cpu/context.h"

#include <algorithm>

#include "devices/cpu/packing.h"
#include "runtime/ir/views.h"

namespace copse::detail::cpu {

// A thread's scratch grows to the most that any of its tiles needs.
std::size_t CpuContext::prepare(const Executable& executable, std::size_t threads) {
  runner_.emplace(kernels_, products_, executable, locations_);
  std::size_t most = 0, of_all_tiles = 0;
  for (const StepId id : executable.plan.steps.ids()) {
    const std::size_t tiles = threads == 1 ? 1 : runner_->tile_count(id, threads);
    const std::size_t floats = runner_->scratch_floats(id, tiles);
    most = std::max(most, floats);
    of_all_tiles += floats * tiles;
  }
  return std::min(most * threads, of_all_tiles);
}

void CpuContext::begin(const Executable& executable, Slack slack) {
  const auto& [code, plan, bindings] = executable;
  for (PerThread& thread : threads_) {
    thread.times.clear();
    for (Buffer* scratch : {&thread.scratch.floats, &thread.scratch.factors}) {
      if (scratch->size() * threads_.size() > slack.most) *scratch = {};
    }
  }
  temporaries_.fit(plan.temporary_floats, slack);
  const auto allocate = [](std::size_t floats) { return Buffer(floats); };
  float* kept = kept_.make_room(plan.kept_floats, slack, allocate).data();
  kept += kept_.used();
  locations_.resize(code.size());
  swept_forwards_.resize(bindings.parameters.size());
  for (const Placement& placement : plan.placements) locate(executable, placement, kept);
}

std::size_t CpuContext::tile_count(StepId id, std::size_t threads) const {
  return runner_->tile_count(id, threads);
}

void CpuContext::run(StepId id, Tile tile, std::size_t thread) {
  auto& [scratch, times] = threads_[thread];
  if (tracing_ != Tracing::times) return runner_->run(id, tile, scratch);
  const Instant begin = Instant::clock::now();
  runner_->run(id, tile, scratch);
  times.push_back({id, std::this_thread::get_id(), begin, Instant::clock::now()});
}

RunReport CpuContext::finish() {
  std::vector<TileTime>& all = threads_.front().times;
  for (const PerThread& thread : std::span(threads_).subspan(1)) {
    all.insert(all.end(), thread.times.begin(), thread.times.end());
  }
  return {all};
}

void CpuContext::read(const Code& code, Ref from, std::span<std::byte> bytes) {
  read_at(address_of(code, from), bytes);
}

void CpuContext::read_at(DeviceAddress from, std::span<std::byte> bytes) {
  std::copy_n(reinterpret_cast<const std::byte*>(host_floats(from)), bytes.size(), bytes.data());
}

DeviceAddress CpuContext::address_of(const Code& code, Ref ref) const {
  return reinterpret_cast<DeviceAddress>(Addresses(code, locations_).of(ref));
}

void CpuContext::locate(const Executable& executable, const Placement& placement, float* kept) {
  const Code& code = executable.code;
  const Instruction& instruction = code[placement.value];
  // Inputs and parameters are located anew for each plan, since the inputs move as they grow.
  for (const Read& read : code.reads(placement.value)) {
    const Instruction& source = code[read.value];
    if (!is_view(source.op)) continue;
    if (source.op == Op::stored) {
      locations_[read.value] = {.rows = Location::Rows::listed};
      continue;
    }
    auto* base = const_cast<float*>(executable.bindings.host_memory(source));  // Only ever read.
    locations_[read.value] = {.base = base, .stride = source.width};
  }
  Location& location = locations_[placement.value];
  location = {.stride = instruction.width};
  if (instruction.is_ragged()) location.rows = Location::Rows::ragged;
  switch (placement.storage) {
    case Storage::none:
      break;
    case Storage::scratch:
    case Storage::strip:
      location.rows =
          placement.storage == Storage::strip ? Location::Rows::strip : Location::Rows::scratch;
      location.scratch_offset = placement.offset;
      break;
    case Storage::temporary:
      location.base = temporaries_.data() + placement.offset;
      break;
    case Storage::kept:
      location.base = kept + placement.offset;
      break;
  }
  if (instruction.parameter != kNone) prepare_parameter(executable, placement.value);
}

// Gives an accumulation room in the gradient, or a product its packed weight.
void CpuContext::prepare_parameter(const Executable& executable, ValueId id) {
  const Instruction& instruction = executable.code[id];
  ParameterState& parameter = *executable.bindings.parameter(instruction);
  Location& location = locations_[id];
  location.parameter = &parameter;
  if (has_trait(instruction.op, kAccumulates)) {
    const auto rows = executable.accumulated_rows(id);
    Gradient& gradient = parameter.gradient.fetch();
    return rows.empty() ? gradient.touch_all() : gradient.touch(rows);
  }
  parameter.values.fetch();
  // A weight is swept to and fro, so that a sweep starts with what the last one left in cache.
  location.backwards = swept_forwards_[instruction.parameter];
  swept_forwards_[instruction.parameter].flip();
  const bool transposed = LinearView(executable.code, id).transposed;
  location.panels = PackedWeights::of(parameter).panels(products_, transposed);
}

}  // namespace copse::detail::cpu
