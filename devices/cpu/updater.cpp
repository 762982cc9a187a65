#include "devices/cpu/updater.h"

#include <algorithm>
#include <numeric>

#include "devices/cpu/packing.h"

namespace copse::detail {
namespace {

/// Consecutive rows of what one gradient holds. Blocks do not depend on the number of threads.
struct Block {
  std::size_t update;
  std::size_t first_row, last_row;
};

std::vector<Block> cut_into_blocks(std::span<const ParameterUpdate> updates) {
  constexpr std::size_t kBlockFloats = 8192;  // Updated, then repacked while still in cache.
  constexpr std::size_t kWholePanels = 48;    // For every kernel set.
  std::vector<Block> blocks;
  for (std::size_t i = 0; i < updates.size(); ++i) {
    ParameterState& parameter = *updates[i].parameter;
    parameter.fetch_values();
    const std::size_t rows = parameter.fetch_gradient().touched().size();
    if (parameter.width == 0) continue;
    const std::size_t step = round_up(divide_up(kBlockFloats, parameter.width), kWholePanels);
    for (std::size_t row = 0; row < rows; row += step) {
      blocks.push_back({i, row, std::min(row + step, rows)});
    }
  }
  return blocks;
}

class HostUpdater final : public Updater {
 public:
  explicit HostUpdater(HostDevice& host) : host_(host) {}

  MomentId add_moment(std::size_t size) override {
    moments_.push_back(Buffer::zeros(size));
    return narrow(moments_.size() - 1);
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
    for (const ParameterUpdate& update : updates) update.parameter->clear_gradient();
  }

  std::span<const double> squared_norms() override { return squared_norms_; }

 private:
  static constexpr std::size_t kLeastSharedBlocks = 8;

  double measure(std::span<const ParameterUpdate> updates, std::span<const Block> blocks) {
    std::vector<double> parts(blocks.size());
    host_.for_each(blocks.size(), kLeastSharedBlocks, [&](std::size_t i) {
      const auto [update, first, last] = blocks[i];
      const ParameterState& parameter = *updates[update].parameter;
      parts[i] = host_.kernels().squared_norm(parameter.gradient.values().subspan(
          first * parameter.width, (last - first) * parameter.width));
    });
    squared_norms_.assign(updates.size(), 0);
    for (std::size_t i = 0; i < blocks.size(); ++i) squared_norms_[blocks[i].update] += parts[i];
    return std::sqrt(std::accumulate(squared_norms_.begin(), squared_norms_.end(), 0.0));
  }

  void apply(std::span<const ParameterUpdate> updates, std::span<const Block> blocks, float scale) {
    host_.for_each(blocks.size(), kLeastSharedBlocks, [&](std::size_t i) {
      const auto [index, first, last] = blocks[i];
      const TouchedRows& touched = updates[index].parameter->gradient.touched();
      if (touched.all()) return update_rows(updates[index], scale, first, last);
      for (const std::size_t row : touched.listed().subspan(first, last - first)) {
        update_rows(updates[index], scale, row, row + 1);
      }
    });
    for (const ParameterUpdate& update : updates) {
      ParameterState& parameter = *update.parameter;
      parameter.gradient.clear_zeroed();
      for (PackedWeight& packed : parameter.packed) {
        if (packed.version == parameter.version) ++packed.version;
      }
      ++parameter.version;
    }
  }

  void update_rows(const ParameterUpdate& update, float scale, std::size_t first,
                   std::size_t last) const {
    ParameterState& parameter = *update.parameter;
    const std::size_t offset = first * parameter.width;
    const auto moment = [&](std::size_t i) {
      return update.moments[i] == kNone ? nullptr : moments_[update.moments[i]].data() + offset;
    };
    host_.kernels().update({update.rule, scale, (last - first) * parameter.width,
                            parameter.values.data() + offset, parameter.gradient.row(first),
                            moment(0), moment(1)});
    for (PackedWeight& packed : parameter.packed) {
      if (packed.version == parameter.version) pack_rows(parameter, first, last, packed);
    }
  }

  HostDevice& host_;
  std::vector<Buffer> moments_;
  std::vector<double> squared_norms_;
};

}  // namespace

std::unique_ptr<Updater> make_host_updater(HostDevice& host) {
  return std::make_unique<HostUpdater>(host);
}

}  // namespace copse::detail
