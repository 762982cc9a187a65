#include "devices/cpu/device.h"

#include "devices/cpu/context.h"
#include "devices/cpu/processor.h"
#include "devices/cpu/updater.h"
#include "runtime/support/fail.h"
#include "runtime/support/float_mode.h"
#include "runtime/support/large_buffer.h"

namespace copse::detail::cpu {
namespace {

const Kernels& kernels_for(KernelSet set) {
  const auto require = [](const Kernels* kernels, const char* name) -> const Kernels& {
    if (kernels == nullptr) fail("executor", "this processor or build has no {} kernels", name);
    return *kernels;
  };
  switch (set) {
    case KernelSet::best:
      return kernels_for(resolve(set));
    case KernelSet::avx512:
      return require(avx512_kernels(), "AVX-512");
    case KernelSet::avx2:
      return require(avx2_kernels(), "AVX2");
    case KernelSet::reference:
      return reference_kernels();
    case KernelSet::baseline:
      break;
  }
  return baseline_kernels();
}

class HostMemory final : public DeviceMemory {
 public:
  explicit HostMemory(std::size_t floats) : buffer_(floats * sizeof(float)) {}
  DeviceAddress address() const override { return reinterpret_cast<DeviceAddress>(buffer_.data()); }

 private:
  LargeBuffer buffer_;
};

}  // namespace

KernelSet resolve(KernelSet set) {
  if (set != KernelSet::best) return set;
  if (avx512_kernels() != nullptr) return KernelSet::avx512;
  return avx2_kernels() != nullptr ? KernelSet::avx2 : KernelSet::baseline;
}

CpuDevice::CpuDevice(ThreadTeam& team, KernelSet kernels, Precision precision, Tracing tracing)
    : team_(team),
      kernels_(kernels_for(kernels)),
      products_(&kernels_.products(precision)),
      tracing_(tracing) {
  if (precision != Precision::bfloat16 || &kernels_ != avx512_kernels()) return;
  if (const ProductKernels* amx = amx_products()) {
    products_ = amx;
    product_speed_ = 5;
  } else if (has_fast_avx512_bf16()) {
    products_ = avx512_bf16_products();
    product_speed_ = 2;
  }
}

std::string CpuDevice::describe() const {
  return fmt::format("the CPU with {} threads", team_.size());
}

std::unique_ptr<DeviceContext> CpuDevice::make_context() {
  return std::make_unique<CpuContext>(kernels_, *products_, team_.size(), tracing_);
}

std::unique_ptr<Updater> CpuDevice::make_updater() { return cpu::make_updater(kernels_, team_); }

std::unique_ptr<DeviceMemory> CpuDevice::allocate(std::size_t floats) {
  return std::make_unique<HostMemory>(floats);
}

void CpuDevice::copy(std::span<const DeviceCopy> copies) {
  for (const auto& [from, to, floats] : copies) {
    std::copy_n(host_floats(from), floats, host_floats(to));
  }
}

void CpuDevice::for_each(std::size_t count, std::size_t least_shared,
                         const std::function<void(std::size_t)>& body) {
  const auto run = [&](std::size_t i) {
    const KernelFloatMode mode;
    body(i);
  };
  if (team_.size() > 1 && count >= least_shared) return team_.for_each(count, run);
  for (std::size_t i = 0; i < count; ++i) run(i);
}

}  // namespace copse::detail::cpu
