#include "devices/cuda/nvidia/context.h"

#include <array>

namespace copse::detail::cuda {

Context::Context(int ordinal) {
  if (const CUresult status = cuInit(0); status != CUDA_SUCCESS) {
    fail("cuda", "no CUDA device is available: {}", describe(status));
  }
  int count = 0;
  check(cuDeviceGetCount(&count), "count the GPUs");
  if (ordinal < 0 || ordinal >= count) {
    fail("cuda", "no CUDA device has the number {}: this machine has {}", ordinal, count);
  }
  check(cuDeviceGet(&device_, ordinal), "find the GPU");
  check(cuDevicePrimaryCtxRetain(&context_, device_), "open the GPU");
  ExitWatch::arm();
}

std::string Context::device_name() const {
  std::array<char, 256> name{};
  check(cuDeviceGetName(name.data(), name.size() - 1, device_), "name the GPU");
  return name.data();
}

std::string Context::describe(CUresult status) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(status, &name) != CUDA_SUCCESS ||
      cuGetErrorString(status, &text) != CUDA_SUCCESS) {
    return fmt::format("error {}", static_cast<int>(status));
  }
  return fmt::format("{} ({})", text, name);
}

}  // namespace copse::detail::cuda
