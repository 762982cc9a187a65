#pragma once

#include <cuda.h>

#include "devices/cuda/exit_watch.h"
#include "devices/cuda/nvidia/shared_library.h"

namespace copse::detail::cuda {

/// The functions of CUDA's driver that Copse uses.
struct DriverApi {
  SharedLibrary library{{"libcuda.so.1"}, "no CUDA device is available: found no NVIDIA driver"};

  COPSE_IMPORT(cuGetErrorName);
  COPSE_IMPORT(cuGetErrorString);
  COPSE_IMPORT(cuInit);
  COPSE_IMPORT(cuDeviceGetCount);
  COPSE_IMPORT(cuDeviceGet);
  COPSE_IMPORT(cuDeviceGetName);
  COPSE_IMPORT(cuDevicePrimaryCtxRetain);
  COPSE_IMPORT(cuDevicePrimaryCtxRelease);
  COPSE_IMPORT(cuCtxPushCurrent);
  COPSE_IMPORT(cuCtxPopCurrent);
  COPSE_IMPORT(cuModuleLoadData);
  COPSE_IMPORT(cuModuleUnload);
  COPSE_IMPORT(cuModuleGetFunction);
  COPSE_IMPORT(cuLaunchKernel);
  COPSE_IMPORT(cuMemAlloc);
  COPSE_IMPORT(cuMemFree);
  COPSE_IMPORT(cuMemAllocHost);
  COPSE_IMPORT(cuMemFreeHost);
  COPSE_IMPORT(cuMemcpyHtoDAsync);
  COPSE_IMPORT(cuMemcpyDtoHAsync);
  COPSE_IMPORT(cuMemsetD8Async);
  COPSE_IMPORT(cuStreamCreate);
  COPSE_IMPORT(cuStreamDestroy);
  COPSE_IMPORT(cuStreamSynchronize);
  COPSE_IMPORT(cuStreamWaitEvent);
  COPSE_IMPORT(cuEventCreate);
  COPSE_IMPORT(cuEventDestroy);
  COPSE_IMPORT(cuEventRecord);
  COPSE_IMPORT(cuEventQuery);
  COPSE_IMPORT(cuEventSynchronize);
  COPSE_IMPORT(cuEventElapsedTime);
};

/// A hold on a GPU's primary context, which is the one that the CUDA runtime uses too.
class Context : public DriverApi {
 public:
  explicit Context(int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    if (!ExitWatch::exiting()) cuDevicePrimaryCtxRelease(device_);
  }

  std::string device_name() const;

  /// Calls `function` with this context current. The thread's own context is restored.
  template <class Function, class... Arguments>
  auto within(const Function& function, Arguments... arguments) const {
    check(cuCtxPushCurrent(context_), "select the GPU");
    const Pop pop{*this};
    return function(arguments...);
  }
  /// Throws "cannot `action`" if the driver's function fails.
  template <class Function, class... Arguments>
  void call(const char* action, Function function, Arguments... arguments) const {
    check(within(function, arguments...), action);
  }
  /// For destructors. A failure that matters is sticky, so the next `call` reports it.
  template <class Function, class... Arguments>
  void call_quietly(Function function, Arguments... arguments) const noexcept {
    if (ExitWatch::exiting() || cuCtxPushCurrent(context_) != CUDA_SUCCESS) return;
    const Pop pop{*this};
    function(arguments...);
  }
  void check(CUresult status, const char* action) const {
    if (status != CUDA_SUCCESS) fail("cuda", "cannot {}: {}", action, describe(status));
  }

 private:
  struct Pop {
    const DriverApi& api;
    ~Pop() {
      CUcontext popped = nullptr;
      api.cuCtxPopCurrent(&popped);
    }
  };

  std::string describe(CUresult status) const;

  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

/// Owns a handle of the driver's. `destroy` is the function that ends it.
template <class Handle>
class Owned {
 public:
  Owned(const Context& context, CUresult (*destroy)(Handle))
      : context_(context), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle != Handle{}) context_.call_quietly(destroy_, handle);
  }

  Handle handle{};

 private:
  const Context& context_;
  CUresult (*destroy_)(Handle);
};

}  // namespace copse::detail::cuda
