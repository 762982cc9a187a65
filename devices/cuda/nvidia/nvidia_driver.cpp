#include <deque>
#include <mutex>
#include <optional>

#include <nvtx3/nvToolsExt.h>

#include "devices/cuda/nvidia/cublas.h"

extern "C" [[gnu::visibility("hidden")]] const std::byte copse_kernel_image[];

namespace copse::detail::cuda {
namespace {

using Streams = std::deque<Owned<CUstream>>;

class NvidiaEvent final : public Event {
 public:
  NvidiaEvent(const Context& context, const Streams& streams, bool timed)
      : cu_(context), streams_(streams) {
    cu_.call("make an event", cu_.cuEventCreate, &event_.handle,
             timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  }

  void record(Stream stream) override {
    cu_.call("record an event", cu_.cuEventRecord, event_.handle, streams_[stream].handle);
  }
  void hold(Stream stream) override {
    cu_.call("order two streams", cu_.cuStreamWaitEvent, streams_[stream].handle, event_.handle,
             0U);
  }
  bool reached() override {
    const CUresult status = cu_.within(cu_.cuEventQuery, event_.handle);
    if (status != CUDA_ERROR_NOT_READY) cu_.check(status, "finish the GPU's work");
    return status == CUDA_SUCCESS;
  }
  void wait() override { cu_.call("finish the GPU's work", cu_.cuEventSynchronize, event_.handle); }
  double seconds_since(const Event& earlier) override {
    float milliseconds = 0;
    cu_.call("time a step", cu_.cuEventElapsedTime, &milliseconds,
             static_cast<const NvidiaEvent&>(earlier).event_.handle, event_.handle);
    return milliseconds / 1e3;
  }

 private:
  const Context& cu_;
  const Streams& streams_;
  Owned<CUevent> event_{cu_, cu_.cuEventDestroy};
};

class NvidiaDriver final : public Driver {
 public:
  NvidiaDriver(int ordinal, bool tf32) : cu_(ordinal), tf32_(tf32) {
    cu_.call("load the kernels for this GPU", cu_.cuModuleLoadData, &module_.handle,
             copse_kernel_image);
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      cu_.call("find a kernel", cu_.cuModuleGetFunction, &kernels_[i], module_.handle,
               kKernelNames[i]);
    }
    while (streams_.size() < kStreams) {
      cu_.call("make a stream", cu_.cuStreamCreate,
               &streams_.emplace_back(cu_, cu_.cuStreamDestroy).handle, CU_STREAM_NON_BLOCKING);
    }
  }
  ~NvidiaDriver() override { drain(); }

  std::string name() const override { return cu_.device_name(); }

  Address allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    cu_.call(fmt::format("allocate {} bytes on the GPU", bytes).c_str(), cu_.cuMemAlloc, &address,
             bytes);
    return address;
  }
  void free(Address address) noexcept override {
    drain();
    cu_.call_quietly(cu_.cuMemFree, address);
  }
  std::byte* allocate_pinned(std::size_t bytes) override {
    void* memory = nullptr;
    cu_.call(fmt::format("pin {} bytes", bytes).c_str(), cu_.cuMemAllocHost, &memory, bytes);
    return static_cast<std::byte*>(memory);
  }
  void free_pinned(std::byte* memory) noexcept override {
    drain();
    cu_.call_quietly(cu_.cuMemFreeHost, memory);
  }

  std::unique_ptr<Event> make_event(bool timed) override {
    return std::make_unique<NvidiaEvent>(cu_, streams_, timed);
  }
  void wait(Stream stream) override {
    cu_.call("finish the GPU's work", cu_.cuStreamSynchronize, streams_[stream].handle);
  }

  void upload(Stream stream, Address to, std::span<const std::byte> from) override {
    cu_.call("copy to the GPU", cu_.cuMemcpyHtoDAsync, to, from.data(), from.size(),
             streams_[stream].handle);
  }
  void download(Stream stream, std::span<std::byte> to, Address from) override {
    cu_.call("copy from the GPU", cu_.cuMemcpyDtoHAsync, to.data(), from, to.size(),
             streams_[stream].handle);
  }
  void zero(Stream stream, Address first, std::size_t bytes) override {
    cu_.call("clear memory", cu_.cuMemsetD8Async, first, std::uint8_t{0}, bytes,
             streams_[stream].handle);
  }
  void launch(Stream stream, const Launch& launch) override {
    Address description = launch.description;
    void* arguments = &description;
    cu_.call("launch a kernel", cu_.cuLaunchKernel,
             kernels_[static_cast<std::size_t>(launch.kernel)], launch.blocks, 1U, 1U,
             launch.threads, 1U, 1U, launch.shared_bytes, streams_[stream].handle, &arguments,
             nullptr);
  }
  void multiply(Stream stream, const Gemm& gemm) override {
    const std::lock_guard lock(multiplying_);
    if (!cublas_) cublas_.emplace(cu_, tf32_);
    cublas_->multiply(stream, streams_[stream].handle, gemm);
  }

  void begin_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }

 private:
  // CUDA does not promise that freeing waits.
  void drain() noexcept {
    for (const auto& stream : streams_) cu_.call_quietly(cu_.cuStreamSynchronize, stream.handle);
  }

  Context cu_;
  bool tf32_;
  Owned<CUmodule> module_{cu_, cu_.cuModuleUnload};
  std::array<CUfunction, kKernelNames.size()> kernels_{};
  Streams streams_;
  std::mutex multiplying_;  // Guards `cublas_`.
  std::optional<Cublas> cublas_;
};

}  // namespace

std::shared_ptr<Driver> open_driver(int ordinal, bool tf32) {
  return std::make_shared<NvidiaDriver>(ordinal, tf32);
}

}  // namespace copse::detail::cuda
