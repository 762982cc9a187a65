#include "devices/cpu/device.h"

#include "devices/cpu/context.h"
#include "devices/cpu/updater.h"
#include "runtime/support/fail.h"
#include "runtime/support/float_mode.h"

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

const ExecutorOptions& settle(ExecutorOptions& options) {
  options.threads = Threads::usable(options.threads);
  if (options.kernels == KernelSet::best) options.kernels = best_kernel_set();
  return options;
}

}  // namespace

HostDevice::HostDevice(ExecutorOptions& options)
    : options_(settle(options)),
      kernels_(kernels_for(options.kernels)),
      threads_(options.threads) {}

std::string HostDevice::describe() const {
  return fmt::format("the CPU with {} threads", options_.threads);
}

std::unique_ptr<DeviceContext> HostDevice::make_context() {
  return std::make_unique<HostContext>(kernels_, threads_, options_);
}

std::unique_ptr<Updater> HostDevice::make_updater() { return make_host_updater(*this); }

void HostDevice::for_each(std::size_t count, std::size_t least_shared,
                          const std::function<void(std::size_t)>& body) {
  const auto run = [&](std::size_t i) {
    const KernelFloatMode mode;
    body(i);
  };
  if (options_.threads > 1 && count >= least_shared) return threads_.for_each(count, run);
  for (std::size_t i = 0; i < count; ++i) run(i);
}

}  // namespace copse::detail
