#pragma once

#include <functional>
#include <memory>

#include <copse/device.h>

#include "devices/cpu/kernels.h"
#include "devices/cpu/peak.h"
#include "devices/device.h"
#include "runtime/support/thread_team.h"

namespace copse::detail::cpu {

/// `set` itself, or for `best` the fastest that this processor has.
KernelSet resolve(KernelSet set);

class CpuDevice final : public Device {
 public:
  /// Throws if this processor or build lacks the kernels. The team must outlive it.
  CpuDevice(ThreadTeam& team, KernelSet kernels, Precision precision, Tracing tracing);

  std::string describe() const override;
  std::string name_products() const override { return products_->name(); }
  DeviceSpeed nominal_speed() const override { return {.products = product_speed_}; }
  double measure_peak() const override { return cpu::measure_peak(*products_); }
  std::unique_ptr<DeviceContext> make_context() override;
  std::unique_ptr<Updater> make_updater() override;
  std::unique_ptr<DeviceMemory> allocate(std::size_t floats) override;
  void copy(std::span<const DeviceCopy> copies) override;

  const Kernels& kernels() const { return kernels_; }
  /// Replaces the kernels that it chose, for the contexts that it makes from now on.
  void use(const ProductKernels& products) { products_ = &products; }
  /// Calls `body` with each number below `count`, in the kernels' floating-point mode. Other
  /// threads join in if the count is at least `least_shared`.
  void for_each(std::size_t count, std::size_t least_shared,
                const std::function<void(std::size_t)>& body);

 private:
  ThreadTeam& team_;
  const Kernels& kernels_;
  const ProductKernels* products_;
  double product_speed_ = 1;  // Roughly, over that of float32.
  Tracing tracing_;
};

}  // namespace copse::detail::cpu
