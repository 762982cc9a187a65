#include "devices/cuda/device.h"

#include <algorithm>

#include "devices/cuda/stream_queue.h"
#include "devices/cuda/updater.h"
#include "devices/kept_memory.h"

namespace copse::detail::cuda {
namespace {

/// One graph's values in the GPU's memory. Memory is used again without waiting, since each plan
/// follows all earlier ones on the main stream.
class CudaContext final : public DeviceContext {
 public:
  CudaContext(std::shared_ptr<Driver> driver, Replicas& replicas, Tracing tracing)
      : driver_(std::move(driver)),
        replicas_(replicas),
        queue_(*driver_, order_, lowering_, tracing) {}

  bool is_asynchronous() const override { return true; }

  void begin(const Executable& executable) override {
    const Plan& plan = executable.plan;
    recycle(pages_);
    page_bytes_.clear();
    temporaries_.reserve(driver_, plan.temporary_floats);
    const auto allocate = [&](std::size_t floats) { return Memory(driver_, floats); };
    const Address chunk = kept_.make_room(plan.kept_floats, allocate).address();
    order_.assign(plan);
    while (!lower(executable, advance(chunk, kept_.used()))) {
    }
    upload_.send();
    queue_.begin(executable);
  }
  std::size_t tile_count(StepId /*id*/, std::size_t /*threads*/) const override { return 1; }
  void run(StepId id, Tile /*tile*/, std::size_t /*thread*/) override { queue_.queue(id); }
  RunReport finish() override {
    RunReport report = queue_.finish();
    ++report.uploads;  // The plan's own.
    return report;
  }
  void abandon() override { queue_.abandon(); }

  void keep(const Plan& plan) override { kept_.keep(plan.kept_floats); }

  void read(const Code& code, Ref from, std::span<std::byte> bytes) override {
    const std::size_t offset = std::size_t{from.row} * code[from.value].width + from.column;
    if (bytes.size() >= kPageBytes) {
      return download(bytes, advance(locator_.address(from.value), offset));
    }
    for (std::size_t next = offset * sizeof(float); !bytes.empty();) {
      const std::size_t count = std::min(bytes.size(), kPageBytes - next % kPageBytes);
      std::copy_n(page(code, from.value, next / kPageBytes) + next % kPageBytes, count,
                  bytes.data());
      bytes = bytes.subspan(count);
      next += count;
    }
  }

  void reset() override {
    kept_.reset();
    replicas_.sweep();
  }

 private:
  /// Small reads fetch a whole page. A copy of this size takes hardly longer than one of a row, and
  /// the other rows are likely to be read next.
  static constexpr std::size_t kPageBytes = 1 << 16;

  /// Returns false if memory had to grow. That moves it, so the plan must be lowered again.
  bool lower(const Executable& executable, Address kept) {
    const Plan& plan = executable.plan;
    upload_.clear();
    locator_.bind(executable, kept, temporaries_.address());
    lowering_.begin(executable);
    std::array<std::size_t, kWorkStreams> needs{};
    for (const StepId id : plan.steps.ids()) {
      const Stream stream = order_[id].stream;
      needs[stream] =
          std::max(needs[stream], lowering_.add_step(plan.steps[id], staging_[stream].address()));
    }
    bool moved = upload_.reserve();
    for (Stream stream = 0; stream < kWorkStreams; ++stream) {
      moved |= staging_[stream].reserve(driver_, needs[stream]);
    }
    return !moved;
  }

  const std::byte* page(const Code& code, ValueId id, std::size_t index) {
    auto found = pages_.find({id.index(), index});
    if (found == pages_.end()) {
      const std::size_t start = index * kPageBytes;
      const std::size_t total = std::size_t{code[id].rows} * code[id].width * sizeof(float);
      const std::size_t size = std::min(kPageBytes, total - start);
      const std::size_t place = page_bytes_.size();
      download({page_bytes_.extend(size), size}, locator_.address(id) + start);
      found = pages_.emplace(std::pair(id.index(), index), place).first;
    }
    return &page_bytes_[found->second];
  }

  void download(std::span<std::byte> to, Address from) {
    queue_.done().hold(kReadStream);
    download_now(*driver_, kReadStream, to, from);
  }

  std::shared_ptr<Driver> driver_;
  Replicas& replicas_;
  KeptMemory<Memory> kept_;
  Memory temporaries_;
  std::array<Memory, kWorkStreams> staging_;

  Upload upload_{driver_};
  Locator locator_{replicas_, upload_};
  Lowering lowering_{locator_, upload_};
  StreamOrder order_;
  StreamQueue queue_;

  // The parts of values that have been read since the last plan.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::size_t> pages_;
  FlatArray<std::byte> page_bytes_;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(const CudaOptions& options, Tracing tracing)
      : driver_(open_driver(options.ordinal, options.tf32)), tracing_(tracing) {}

  std::string describe() const override { return driver_->name(); }
  int track_count() const override { return kWorkStreams; }
  std::unique_ptr<DeviceContext> make_context() override {
    return std::make_unique<CudaContext>(driver_, replicas_, tracing_);
  }
  std::unique_ptr<Updater> make_updater() override {
    return cuda::make_updater(driver_, replicas_);
  }

 private:
  std::shared_ptr<Driver> driver_;
  Tracing tracing_;
  Replicas replicas_{driver_};
};

}  // namespace

std::unique_ptr<Device> make_device(const CudaOptions& options, Tracing tracing) {
  return std::make_unique<CudaDevice>(options, tracing);
}

}  // namespace copse::detail::cuda
