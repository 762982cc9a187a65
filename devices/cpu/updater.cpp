#include "devices/cpu/updater.h"

#include <algorithm>
#include <numeric>

#include "devices/cpu/addresses.h"
#include "devices/cpu/packing.h"
#include "runtime/support/float_mode.h"

namespace copse::detail::cpu {
namespace {

/// Consecutive rows among those that one gradient holds. Where blocks are cut does not depend on
/// the number of threads, so neither does the rounding of the norm.
struct RowBlock {
  std::size_t update;
  Range rows;
  double squared_norm = 0;
};

void cut_into_blocks(std::span<const ParameterUpdate> updates, std::vector<RowBlock>& blocks) {
  constexpr std::size_t kBlockFloats = 8192;  // Updated, then repacked while still in cache.
  blocks.clear();
  for (std::size_t i = 0; i < updates.size(); ++i) {
    ParameterState& parameter = *updates[i].parameter;
    parameter.values.fetch();
    const std::size_t rows = parameter.gradient.fetch().touched().size();
    if (parameter.width == 0) continue;
    const std::size_t step = round_up(divide_up(kBlockFloats, parameter.width), kWholePanels);
    for (std::size_t row = 0; row < rows; row += step) {
      blocks.push_back({i, {row, std::min(row + step, rows)}});
    }
  }
}

/// A step is a job of two items. The first measures the gradients, and the second applies them.
class CpuUpdater final : public Updater, WorkBoard::Job {
 public:
  CpuUpdater(const Kernels& kernels, ThreadTeam& team) : kernels_(kernels), team_(team) {}

  MomentId add_moment(std::size_t size) override {
    moments_.push_back(Buffer::zeros(size));
    return moments_.last_id();
  }
  void read_moment(MomentId id, std::span<float> values) override {
    std::ranges::copy(moments_[id].span(), values.begin());
  }
  void write_moment(MomentId id, std::span<const float> values) override {
    std::ranges::copy(values, moments_[id].data());
  }

  void step(std::span<const ParameterUpdate> updates, float clip_norm) override {
    updates_ = updates;
    clip_norm_ = clip_norm;
    cut_into_blocks(updates, blocks_);
    squared_norms_.resize(updates.size());
    packed_.clear();
    for (const ParameterUpdate& update : updates) {
      packed_.push_back(&PackedWeights::of(*update.parameter));
    }
    if (const std::size_t threads = threads_for_step(); threads > 1) {
      board_.run(*this, 2, team_, threads);
    } else {
      run_blocks(kMeasure, blocks_);
      if (find_scale()) run_blocks(kApply, blocks_);
    }
    for (std::size_t i = 0; i < updates.size(); ++i) conclude(*updates[i].parameter, *packed_[i]);
  }

  std::span<const double> squared_norms() override { return squared_norms_; }

 private:
  static constexpr std::uint32_t kMeasure = 0, kApply = 1;

  std::size_t threads_for_step() const {
    // With less, the next plan loses more than this step gains, by finding its weights in the cache
    // of another core.
    constexpr std::size_t kLeastFloatsPerThread = 1U << 16U;
    std::size_t floats = 0;
    for (const RowBlock& block : blocks_) {
      floats += block.rows.size() * updates_[block.update].parameter->width;
    }
    return std::min({team_.size(), blocks_.size(), floats / kLeastFloatsPerThread});
  }

  void post(std::uint32_t item, WorkBoard::Worker& worker) const {
    worker.post(item, std::min(blocks_.size(), WorkBoard::kMostTiles));
  }
  void begin(WorkBoard::Worker& worker) override { post(kMeasure, worker); }
  void run(std::uint32_t item, Tile tile, WorkBoard::Worker& /*worker*/) override {
    const Range own = Range::share(blocks_.size(), 1, tile);
    run_blocks(item, std::span(blocks_).subspan(own.first, own.size()));
  }
  void finish(std::uint32_t item, WorkBoard::Worker& worker) override {
    if (item == kMeasure && find_scale()) post(kApply, worker);
  }

  void run_blocks(std::uint32_t item, std::span<RowBlock> blocks) const {
    const KernelFloatMode mode;
    for (RowBlock& block : blocks) item == kMeasure ? measure(block) : apply(block);
  }

  void measure(RowBlock& block) const {
    const ParameterState& parameter = *updates_[block.update].parameter;
    block.squared_norm = kernels_.squared_norm(parameter.gradient.host().values().subspan(
        block.rows.first * parameter.width, block.rows.size() * parameter.width));
  }

  /// Returns whether the gradients are finite.
  bool find_scale() {
    std::ranges::fill(squared_norms_, 0);
    for (const RowBlock& block : blocks_) squared_norms_[block.update] += block.squared_norm;
    const double norm =
        std::sqrt(std::accumulate(squared_norms_.begin(), squared_norms_.end(), 0.0));
    is_finite_ = std::isfinite(norm);
    scale_ = clipping_scale(norm, clip_norm_);
    return is_finite_;
  }

  void apply(const RowBlock& block) const {
    const TouchedRows& touched = updates_[block.update].parameter->gradient.host().touched();
    if (touched.all()) {
      update_rows(block.update, block.rows);
      return packed_[block.update]->repack_rows(block.rows.first, block.rows.last);
    }
    for (const std::size_t row : touched.listed().subspan(block.rows.first, block.rows.size())) {
      update_rows(block.update, {row, row + 1});
    }
  }

  void update_rows(std::size_t index, Range rows) const {
    const ParameterUpdate& update = updates_[index];
    ParameterState& parameter = *update.parameter;
    const std::size_t offset = rows.first * parameter.width;
    const auto moment = [&](std::size_t i) {
      return update.moments[i] == kNone ? nullptr : moments_[update.moments[i]].data() + offset;
    };
    kernels_.update({update.rule, scale_, rows.size() * parameter.width,
                     parameter.values.host() + offset, parameter.gradient.host().row(rows.first),
                     moment(0), moment(1)});
  }

  void conclude(ParameterState& parameter, PackedWeights& packed) const {
    if (!is_finite_) return parameter.gradient.clear();
    // Single rows are repacked only now, since another thread may have had a row's neighbour.
    if (const TouchedRows& touched = parameter.gradient.host().touched(); !touched.all()) {
      for (const std::size_t row : touched.listed()) packed.repack_rows(row, row + 1);
    }
    parameter.gradient.host().clear_zeroed();
    const std::uint64_t version = parameter.values.version();
    parameter.values.mark_changed();
    packed.repacked_since(version);
  }

  const Kernels& kernels_;
  ThreadTeam& team_;
  WorkBoard board_;
  IdVector<MomentId, Buffer> moments_;

  // Of the latest step.
  std::span<const ParameterUpdate> updates_;
  std::vector<PackedWeights*> packed_;  // For each update.
  std::vector<double> squared_norms_;   // Likewise.
  std::vector<RowBlock> blocks_;
  float clip_norm_ = 0, scale_ = 1;
  bool is_finite_ = true;
};

}  // namespace

std::unique_ptr<Updater> make_updater(const Kernels& kernels, ThreadTeam& team) {
  return std::make_unique<CpuUpdater>(kernels, team);
}

}  // namespace copse::detail::cpu
