#pragma once

#include <optional>
#include <vector>

#include "devices/cpu/prefetch.h"
#include "devices/cpu/step_runner.h"
#include "devices/device.h"
#include "devices/kept_memory.h"

namespace copse::detail::cpu {

/// One graph's values in host memory.
class CpuContext final : public DeviceContext {
 public:
  CpuContext(const Kernels& kernels, const ProductKernels& products, std::size_t threads,
             Tracing tracing)
      : kernels_(kernels), products_(products), tracing_(tracing), threads_(threads) {}

  bool is_asynchronous() const override { return false; }
  bool fuses_products() const override { return true; }
  std::size_t prepare(const Executable& executable, std::size_t threads) override;
  void begin(const Executable& executable, Slack slack) override;
  std::size_t tile_count(StepId id, std::size_t threads) const override;
  void run(StepId id, Tile tile, std::size_t thread) override;
  RunReport finish() override;
  void abandon() override {}

  void keep(const Plan& plan) override { kept_.keep(plan.kept_floats); }
  void read(const Code& code, Ref from, std::span<std::byte> bytes) override;
  void read_at(DeviceAddress from, std::span<std::byte> bytes) override;
  void prefetch(DeviceAddress address) const override {
    prefetch_floats(host_floats(address), 2 * kFloatsPerLine);
  }
  DeviceAddress address_of(const Code& code, Ref ref) const override;
  void reset() override { kept_.reset(); }

 private:
  /// On a cache line of its own, so that threads do not slow each other.
  struct alignas(kCacheLine) PerThread {
    ThreadScratch scratch;
    std::vector<TileTime> times;
  };

  void locate(const Executable& executable, const Placement& placement, float* kept);
  void prepare_parameter(const Executable& executable, ValueId id);

  const Kernels& kernels_;
  const ProductKernels& products_;
  Tracing tracing_;
  std::vector<PerThread> threads_;
  std::optional<StepRunner> runner_;  // For the plan that has been prepared.

  IdVector<ValueId, Location> locations_;
  IdVector<ParameterId, bool> swept_forwards_;  // By the weight's last product.
  Buffer temporaries_;
  KeptMemory<Buffer> kept_;
};

}  // namespace copse::detail::cpu
