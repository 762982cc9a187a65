#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <nvtx3/nvToolsExt.h>

#include "devices/cuda/nvidia/cublas.h"

extern "C" [[gnu::visibility("hidden")]] const std::byte copse_kernel_image[];

namespace copse::detail::cuda {
namespace {

/// The streams that have been opened. It is thread-safe.
class Streams {
 public:
  struct Entry {
    explicit Entry(const Context& cu) : stream(cu, cu.cuStreamDestroy) {}

    Owned<CUstream> stream;
    std::optional<Cublas> cublas;  ///< From its first product on.
  };

  explicit Streams(const Context& context) : cu_(context) {}

  Stream open() {
    auto entry = std::make_unique<Entry>(cu_);
    cu_.call("make a stream", cu_.cuStreamCreate, &entry->stream.handle, CU_STREAM_NON_BLOCKING);
    const std::lock_guard lock(mutex_);
    entries_.push_back(std::move(entry));
    return narrow(entries_.size() - 1);
  }
  Entry& entry(Stream stream) const {
    const std::lock_guard lock(mutex_);
    return *entries_[stream];
  }
  CUstream operator[](Stream stream) const { return entry(stream).stream.handle; }

  /// Waits for all of them.
  void drain() const noexcept {
    const std::lock_guard lock(mutex_);
    for (const auto& each : entries_) {
      cu_.call_quietly(cu_.cuStreamSynchronize, each->stream.handle);
    }
  }

 private:
  const Context& cu_;
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Entry>> entries_;
};

class NvidiaEvent final : public Event {
 public:
  NvidiaEvent(const Context& context, const Streams& streams, bool timed)
      : cu_(context), streams_(streams) {
    cu_.call("make an event", cu_.cuEventCreate, &event_.handle,
             timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  }

  void record(Stream stream) override {
    cu_.call("record an event", cu_.cuEventRecord, event_.handle, streams_[stream]);
  }
  void hold(Stream stream) override {
    cu_.call("order two streams", cu_.cuStreamWaitEvent, streams_[stream], event_.handle, 0U);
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
    streams_.open();  // The main one.
  }
  ~NvidiaDriver() override { streams_.drain(); }

  std::string name() const override { return cu_.device_name(); }

  Address allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    cu_.call(fmt::format("allocate {} bytes on the GPU", bytes).c_str(), cu_.cuMemAlloc, &address,
             bytes);
    return address;
  }
  void free(Address address) noexcept override {
    streams_.drain();  // CUDA does not promise that freeing waits.
    cu_.call_quietly(cu_.cuMemFree, address);
  }
  std::byte* allocate_pinned(std::size_t bytes) override {
    void* memory = nullptr;
    cu_.call(fmt::format("pin {} bytes", bytes).c_str(), cu_.cuMemAllocHost, &memory, bytes);
    return static_cast<std::byte*>(memory);
  }
  void free_pinned(std::byte* memory) noexcept override {
    streams_.drain();
    cu_.call_quietly(cu_.cuMemFreeHost, memory);
  }

  Stream open_stream() override { return streams_.open(); }
  std::unique_ptr<Event> make_event(bool timed) override {
    return std::make_unique<NvidiaEvent>(cu_, streams_, timed);
  }
  void wait(Stream stream) override {
    cu_.call("finish the GPU's work", cu_.cuStreamSynchronize, streams_[stream]);
  }

  void upload(Stream stream, Address to, std::span<const std::byte> from) override {
    cu_.call("copy to the GPU", cu_.cuMemcpyHtoDAsync, to, from.data(), from.size(),
             streams_[stream]);
  }
  void download(Stream stream, std::span<std::byte> to, Address from) override {
    cu_.call("copy from the GPU", cu_.cuMemcpyDtoHAsync, to.data(), from, to.size(),
             streams_[stream]);
  }
  void zero(Stream stream, Address first, std::size_t bytes) override {
    cu_.call("clear memory", cu_.cuMemsetD8Async, first, std::uint8_t{0}, bytes, streams_[stream]);
  }
  void launch(Stream stream, const Launch& launch) override {
    Address description = launch.description;
    void* arguments = &description;
    cu_.call("launch a kernel", cu_.cuLaunchKernel,
             kernels_[static_cast<std::size_t>(launch.kernel)], launch.blocks, 1U, 1U,
             launch.threads, 1U, 1U, launch.shared_bytes, streams_[stream], &arguments, nullptr);
  }
  void multiply(Stream stream, const Gemm& gemm) override {
    std::optional<Cublas>& cublas = streams_.entry(stream).cublas;
    if (!cublas) cublas.emplace(cu_, streams_[stream], tf32_);
    cublas->multiply(gemm);
  }

  void begin_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }

 private:
  Context cu_;
  bool tf32_;
  Owned<CUmodule> module_{cu_, cu_.cuModuleUnload};
  std::array<CUfunction, kKernelNames.size()> kernels_{};
  Streams streams_{cu_};
};

}  // namespace

std::shared_ptr<Driver> open_driver(int ordinal, bool tf32) {
  return std::make_shared<NvidiaDriver>(ordinal, tf32);
}

}  // namespace copse::detail::cuda
