#include "scheduler/execution/host_device.h"

#include <algorithm>

#include "ops/host/float_mode.h"
#include "ops/host/packing.h"
#include "runtime/fail.h"
#include "scheduler/execution/host_context.h"

namespace copse::detail {
namespace {

KernelSet best_kernel_set() {
  if (avx512_kernels() != nullptr) return KernelSet::avx512;
  return avx2_kernels() != nullptr ? KernelSet::avx2 : KernelSet::baseline;
}

const Kernels& kernels_for(KernelSet set) {
  const auto require = [](const Kernels* kernels, const char* name) -> const Kernels& {
    if (kernels == nullptr) fail("executor", "this processor or build has no {} kernels", name);
    return *kernels;
  };
  switch (set) {
    case KernelSet::avx512:
      return require(avx512_kernels(), "AVX-512");
    case KernelSet::avx2:
      return require(avx2_kernels(), "AVX2");
    case KernelSet::reference:
      return reference_kernels();
    case KernelSet::best:
    case KernelSet::baseline:
      break;
  }
  return baseline_kernels();
}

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
    const ParameterState& parameter = *updates[i].parameter;
    if (parameter.width == 0) continue;
    const std::size_t rows = parameter.gradient.values().size() / parameter.width;
    const std::size_t step = round_up(divide_up(kBlockFloats, parameter.width), kWholePanels);
    for (std::size_t row = 0; row < rows; row += step) {
      blocks.push_back({i, row, std::min(row + step, rows)});
    }
  }
  return blocks;
}

class HostDevice final : public Device {
 public:
  explicit HostDevice(const ExecutorOptions& options)
      : options_(options), kernels_(kernels_for(options.kernels)), threads_(options.threads) {}

  std::unique_ptr<DeviceContext> make_context() override {
    return std::make_unique<HostContext>(kernels_, threads_, options_);
  }

  void squared_norms(std::span<const ParameterUpdate> updates, std::span<double> norms) override {
    const std::vector<Block> blocks = cut_into_blocks(updates);
    std::vector<double> parts(blocks.size());
    for_each(blocks.size(), [&](std::size_t i) {
      const auto [update, first, last] = blocks[i];
      const ParameterState& parameter = *updates[update].parameter;
      parts[i] = kernels_.squared_norm(parameter.gradient.values().subspan(
          first * parameter.width, (last - first) * parameter.width));
    });
    std::ranges::fill(norms, 0);
    for (std::size_t i = 0; i < blocks.size(); ++i) norms[blocks[i].update] += parts[i];
  }

  void update(std::span<const ParameterUpdate> updates) override {
    const std::vector<Block> blocks = cut_into_blocks(updates);
    for_each(blocks.size(), [&](std::size_t i) {
      const auto [index, first, last] = blocks[i];
      const Gradient& gradient = updates[index].parameter->gradient;
      if (gradient.dense()) return update_rows(updates[index], first, last);
      for (const std::size_t row : gradient.touched_rows().subspan(first, last - first)) {
        update_rows(updates[index], row, row + 1);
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

 private:
  void update_rows(const ParameterUpdate& update, std::size_t first, std::size_t last) const {
    ParameterState& parameter = *update.parameter;
    const std::size_t offset = first * parameter.width;
    const auto moment = [&](std::size_t i) {
      return update.moments[i] == nullptr ? nullptr : update.moments[i] + offset;
    };
    kernels_.update({update.rule, (last - first) * parameter.width,
                     parameter.values.data() + offset, parameter.gradient.row(first), moment(0),
                     moment(1)});
    for (PackedWeight& packed : parameter.packed) {
      if (packed.version == parameter.version) pack_rows(parameter, first, last, packed);
    }
  }

  template <class Body>
  void for_each(std::size_t blocks, const Body& body) {
    constexpr std::size_t kLeastSharedBlocks = 8;
    const auto run = [&](std::size_t i) {
      const KernelFloatMode mode;
      body(i);
    };
    if (options_.threads == 1 || blocks < kLeastSharedBlocks) {
      for (std::size_t i = 0; i < blocks; ++i) run(i);
    } else {
      threads_.for_each(blocks, run);
    }
  }

  const ExecutorOptions& options_;
  const Kernels& kernels_;
  Threads threads_;
};

}  // namespace

std::unique_ptr<Device> make_host_device(ExecutorOptions& options) {
  options.threads = Threads::usable(options.threads);
  if (options.kernels == KernelSet::best) options.kernels = best_kernel_set();
  return std::make_unique<HostDevice>(options);
}

}  // namespace copse::detail
