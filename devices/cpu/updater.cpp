#include "devices/cpu/updater.h"

#include <algorithm>
#include <numeric>

#include "devices/cpu/packing.h"

namespace copse::detail::cpu {
namespace {

/// Consecutive rows among those that one gradient holds. Where blocks are cut does not depend on
/// the number of threads, so neither does the rounding of the norm.
struct Block {
  std::size_t update;
  std::size_t first_row, last_row;
};

std::vector<Block> cut_into_blocks(std::span<const ParameterUpdate> updates) {
  constexpr std::size_t kBlockFloats = 8192;  // Updated, then repacked while still in cache.
  std::vector<Block> blocks;
  for (std::size_t i = 0; i < updates.size(); ++i) {
    ParameterState& parameter = *updates[i].parameter;
    parameter.values.fetch();
    const std::size_t rows = parameter.gradient.fetch().touched().size();
    if (parameter.width == 0) continue;
    const std::size_t step = round_up(divide_up(kBlockFloats, parameter.width), kWholePanels);
    for (std::size_t row = 0; row < rows; row += step) {
      blocks.push_back({i, row, std::min(row + step, rows)});
    }
  }
  return blocks;
}

class CpuUpdater final : public Updater {
 public:
  explicit CpuUpdater(CpuDevice& device) : device_(device) {}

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
    const std::vector<Block> blocks = cut_into_blocks(updates);
    const double norm = measure(updates, blocks);
    if (std::isfinite(norm)) return apply(updates, blocks, clipping_scale(norm, clip_norm));
    for (const ParameterUpdate& update : updates) update.parameter->gradient.clear();
  }

  std::span<const double> squared_norms() override { return squared_norms_; }

 private:
  static constexpr std::size_t kLeastSharedBlocks = 8;

  double measure(std::span<const ParameterUpdate> updates, std::span<const Block> blocks) {
    std::vector<double> parts(blocks.size());
    device_.for_each(blocks.size(), kLeastSharedBlocks, [&](std::size_t i) {
      const auto [update, first, last] = blocks[i];
      const ParameterState& parameter = *updates[update].parameter;
      parts[i] = device_.kernels().squared_norm(parameter.gradient.host().values().subspan(
          first * parameter.width, (last - first) * parameter.width));
    });
    squared_norms_.assign(updates.size(), 0);
    for (std::size_t i = 0; i < blocks.size(); ++i) squared_norms_[blocks[i].update] += parts[i];
    return std::sqrt(std::accumulate(squared_norms_.begin(), squared_norms_.end(), 0.0));
  }

  void apply(std::span<const ParameterUpdate> updates, std::span<const Block> blocks, float scale) {
    packed_.clear();
    for (const ParameterUpdate& update : updates) {
      packed_.push_back(&PackedWeights::of(*update.parameter));
    }
    device_.for_each(blocks.size(), kLeastSharedBlocks, [&](std::size_t i) {
      const auto [index, first, last] = blocks[i];
      const TouchedRows& touched = updates[index].parameter->gradient.host().touched();
      if (touched.all()) return update_rows(updates[index], *packed_[index], scale, first, last);
      for (const std::size_t row : touched.listed().subspan(first, last - first)) {
        update_rows(updates[index], *packed_[index], scale, row, row + 1);
      }
    });
    for (std::size_t i = 0; i < updates.size(); ++i) {
      ParameterState& parameter = *updates[i].parameter;
      parameter.gradient.host().clear_zeroed();
      const std::uint64_t version = parameter.values.version();
      parameter.values.mark_changed();
      packed_[i]->repacked_since(version);
    }
  }

  void update_rows(const ParameterUpdate& update, PackedWeights& packed, float scale,
                   std::size_t first, std::size_t last) const {
    ParameterState& parameter = *update.parameter;
    const std::size_t offset = first * parameter.width;
    const auto moment = [&](std::size_t i) {
      return update.moments[i] == kNone ? nullptr : moments_[update.moments[i]].data() + offset;
    };
    device_.kernels().update({update.rule, scale, (last - first) * parameter.width,
                              parameter.values.host() + offset,
                              parameter.gradient.host().row(first), moment(0), moment(1)});
    packed.repack_rows(first, last);
  }

  CpuDevice& device_;
  IdVector<MomentId, Buffer> moments_;
  std::vector<PackedWeights*> packed_;  // For each update of the step.
  std::vector<double> squared_norms_;
};

}  // namespace

std::unique_ptr<Updater> make_updater(CpuDevice& device) {
  return std::make_unique<CpuUpdater>(device);
}

}  // namespace copse::detail::cpu
