#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include <copse/error.h>

#include "tests/devices/cuda/mock/mock.h"

using copse::stand_in::in_context;
using copse::stand_in::require;
using namespace copse::detail::cuda;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

/// The primary context, which exists while anyone retains it.
struct CUctx_st {
  std::mutex mutex;
  int retains = 0;
  std::shared_ptr<Driver> driver;
  /// Its streams and modules. A static executor leaves its own for the end of the process.
  std::map<const void*, std::shared_ptr<void>> owned;
};
struct CUevent_st {
  std::unique_ptr<Event> event;
};
struct CUfunc_st {
  Kernel kernel;
};
struct CUmod_st {
  std::array<CUfunc_st, kKernelNames.size()> functions;
};

namespace {

CUctx_st& primary_context() {
  static auto* const context = new CUctx_st;  // It outlives static executors, as a driver does.
  return *context;
}

template <class Handle>
Handle* create(Handle value) {
  const auto handle = std::make_shared<Handle>(value);
  const std::lock_guard lock(primary_context().mutex);
  primary_context().owned.emplace(handle.get(), handle);
  return handle.get();
}

void destroy(const void* handle) {
  const std::lock_guard lock(primary_context().mutex);
  require(primary_context().owned.erase(handle) == 1, "to destroy what does not exist");
}

int& pushed_contexts() {
  thread_local int count = 0;
  return count;
}

}  // namespace

CUresult copse::stand_in::in_context(const std::function<void(Driver&)>& body) noexcept try {
  if (pushed_contexts() == 0) return CUDA_ERROR_INVALID_CONTEXT;
  body(*primary_context().driver);
  return CUDA_SUCCESS;
} catch (const Error&) {
  return CUDA_ERROR_OUT_OF_MEMORY;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult status, const char** name) {
  *name = status == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}
CUresult cuGetErrorString(CUresult status, const char** text) {
  *text = status == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the mock refuses";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::strncpy(name, "the mock", length);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  CUctx_st& primary = *(*context = &primary_context());
  const std::lock_guard lock(primary.mutex);
  if (primary.retains++ > 0) return CUDA_SUCCESS;
  primary.driver = copse::stand_in::make_driver(false);
  copse::stand_in::ledger().capacity = std::int64_t{16} << 30U;
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  CUctx_st& primary = primary_context();
  const std::lock_guard lock(primary.mutex);
  if (--primary.retains == 0) primary.driver.reset();
  return CUDA_SUCCESS;
}
CUresult cuCtxPushCurrent(CUcontext context) {
  if (context != &primary_context()) return CUDA_ERROR_INVALID_CONTEXT;
  ++pushed_contexts();
  return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = &primary_context();
  return in_context([](Driver&) { --pushed_contexts(); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&](Driver&) {
    constexpr std::uint32_t kFatbinMagic = 0xBA55ED50;
    require(*static_cast<const std::uint32_t*>(image) == kFatbinMagic,
            "an image that is no fatbin");
    *module = create(CUmod_st{});
  });
}
CUresult cuModuleUnload(CUmodule module) {
  return in_context([&](Driver&) { destroy(module); });
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&](Driver&) {
    const auto index =
        std::ranges::find(kKernelNames, std::string_view(name)) - kKernelNames.begin();
    *function = &(module->functions.at(index) = {static_cast<Kernel>(index)});
  });
}
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return in_context([&](Driver& driver) {
    require(grid_y * grid_z * block_y * block_z == 1 && extra == nullptr, "such a launch");
    const Address description = *static_cast<const Address*>(arguments[0]);
    driver.launch(stream->id, {function->kernel, blocks, threads, shared_bytes, description});
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return in_context([&](Driver& driver) { *address = driver.allocate(bytes); });
}
CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&](Driver& driver) { driver.free(address); });
}
CUresult cuMemAllocHost(void** memory, std::size_t bytes) {
  return in_context([&](Driver& driver) { *memory = driver.allocate_pinned(bytes); });
}
CUresult cuMemFreeHost(void* memory) {
  return in_context([&](Driver& driver) { driver.free_pinned(static_cast<std::byte*>(memory)); });
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return in_context([&](Driver& driver) {
    driver.upload(stream->id, to, {static_cast<const std::byte*>(from), bytes});
  });
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return in_context([&](Driver& driver) {
    driver.download(stream->id, {static_cast<std::byte*>(to), bytes}, from);
  });
}
CUresult cuMemsetD8Async(CUdeviceptr first, unsigned char byte, std::size_t count,
                         CUstream stream) {
  return in_context([&](Driver& driver) {
    require(byte == 0, "to fill memory with anything but zeros");
    driver.zero(stream->id, first, count);
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return in_context([&](Driver& driver) {
    require(flags == CU_STREAM_NON_BLOCKING, "a stream that waits for the default one");
    *stream = create(CUstream_st{driver.open_stream()});
  });
}
CUresult cuStreamDestroy(CUstream stream) {
  return in_context([&](Driver&) { destroy(stream); });
}
CUresult cuStreamSynchronize(CUstream stream) {
  return in_context([&](Driver& driver) { driver.wait(stream->id); });
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return in_context([&](Driver&) { event->event->hold(stream->id); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return in_context([&](Driver& driver) {
    *event = new CUevent_st{driver.make_event((flags & CU_EVENT_DISABLE_TIMING) == 0)};
  });
}
CUresult cuEventDestroy(CUevent event) {
  return in_context([&](Driver&) { delete event; });
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&](Driver&) { event->event->record(stream->id); });
}
CUresult cuEventQuery(CUevent event) {
  bool reached = true;
  const CUresult status = in_context([&](Driver&) { reached = event->event->reached(); });
  return reached ? status : CUDA_ERROR_NOT_READY;
}
CUresult cuEventSynchronize(CUevent event) {
  return in_context([&](Driver&) { event->event->wait(); });
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context([&](Driver&) {
    *milliseconds = static_cast<float>(1e3 * end->event->seconds_since(*start->event));
  });
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
