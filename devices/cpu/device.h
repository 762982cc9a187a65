#pragma once

#include <memory>

#include <copse/executor.h>

#include "devices/cpu/kernels.h"
#include "devices/device.h"
#include "runtime/support/thread_team.h"

namespace copse::detail {

/// The CPU.
class HostDevice final : public Device {
 public:
  /// Settles the threads and kernels in `options`, which must outlive the device.
  explicit HostDevice(ExecutorOptions& options);

  std::string describe() const override;
  std::unique_ptr<DeviceContext> make_context() override;
  std::unique_ptr<Updater> make_updater() override;

  const Kernels& kernels() const { return kernels_; }
  /// Calls `body` with each number below `count`, in the kernels' floating-point mode. Other
  /// threads join in if the count is at least `least_shared`.
  void for_each(std::size_t count, std::size_t least_shared,
                const std::function<void(std::size_t)>& body);

 private:
  const ExecutorOptions& options_;
  const Kernels& kernels_;
  Threads threads_;
};

}  // namespace copse::detail
