#pragma once

#include <vector>

#include "ops/device.h"
#include "ops/host/step_runner.h"
#include "scheduler/execution/step_loop.h"

namespace copse::detail {

/// One graph's values in host memory.
class HostContext final : public DeviceContext {
 public:
  HostContext(const Kernels& kernels, Threads& threads, const ExecutorOptions& options)
      : kernels_(kernels), loop_(threads, options) {}

  void run(const Tape& tape, const Code& code, const Plan& plan) override;
  std::span<const TileTime> tile_times() const override { return loop_.tile_times(); }
  void keep(const Plan& plan) override { used_of_last_chunk_ += plan.kept_floats; }
  void read(const Tape& tape, const Code& code, Ref from, std::span<std::byte> bytes) override;
  void reset() override;

 private:
  float* room_to_keep(std::size_t floats);
  void bind(const Tape& tape, const Code& code, const Placement& placement, float* kept);
  void bind_view(const Tape& tape, const Code& code, ValueId id);

  const Kernels& kernels_;
  StepLoop loop_;
  std::vector<Binding> bindings_;  // Per value.
  Buffer temporaries_;

  // Kept values never move, so a graph that outgrows its chunk adds another.
  std::vector<Buffer> chunks_;
  std::size_t used_of_last_chunk_ = 0;
  std::size_t next_chunk_floats_ = 0;
};

}  // namespace copse::detail
