#pragma once

#include <vector>

#include "devices/cpu/step_runner.h"
#include "devices/device.h"
#include "devices/kept_memory.h"
#include "scheduler/execution/step_loop.h"

namespace copse::detail {

/// One graph's values in host memory.
class HostContext final : public DeviceContext {
 public:
  HostContext(const Kernels& kernels, Threads& threads, const ExecutorOptions& options)
      : kernels_(kernels), loop_(threads, options) {}

  DeviceCalls run(const Tape& tape, const Code& code, const Plan& plan) override;
  std::span<const TileTime> tile_times() const override { return loop_.tile_times(); }
  void keep(const Plan& plan) override { kept_.keep(plan.kept_floats); }
  void read(const Tape& tape, const Code& code, Ref from, std::span<std::byte> bytes) override;
  void reset() override { kept_.reset(); }

 private:
  void bind(const Tape& tape, const Code& code, const Placement& placement, float* kept);
  void bind_view(const Tape& tape, const Code& code, ValueId id);

  const Kernels& kernels_;
  StepLoop loop_;
  std::vector<Binding> bindings_;     // Per value.
  std::vector<bool> swept_forwards_;  // Per parameter, by its last product.
  Buffer temporaries_;
  KeptMemory<Buffer> kept_;
};

}  // namespace copse::detail
