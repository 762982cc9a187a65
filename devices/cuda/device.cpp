#include "devices/cuda/device.h"

#include <algorithm>

#include "devices/cuda/stream_loop.h"
#include "devices/cuda/updater.h"
#include "devices/kept_memory.h"

namespace copse::detail {
namespace {

using namespace cuda;

/// One graph's values in the GPU's memory. Memory is used again without waiting, since each plan
/// follows all earlier ones on the main stream.
class CudaContext final : public DeviceContext {
 public:
  CudaContext(std::shared_ptr<Driver> driver, Replicas& replicas, const ExecutorOptions& options)
      : driver_(std::move(driver)), replicas_(replicas), loop_(*driver_, options) {}

  DeviceCalls run(const Tape& tape, const Code& code, const Plan& plan) override {
    recycle(pages_);
    page_bytes_.clear();
    temporaries_.reserve(driver_, plan.temporary_floats);
    const auto allocate = [&](std::size_t floats) { return Memory(driver_, floats); };
    const Address chunk = kept_.make_room(plan.kept_floats, allocate).address();
    order_.deal(plan);
    while (!lower(tape, code, plan, advance(chunk, kept_.used()))) {
    }
    upload_.send();
    DeviceCalls calls = loop_.run(code, plan, order_, lowering_);
    ++calls.uploads;
    return calls;
  }

  std::span<const TileTime> tile_times() const override { return loop_.tile_times(); }
  void keep(const Plan& plan) override { kept_.keep(plan.kept_floats); }

  void read(const Tape& tape, const Code& code, Ref from, std::span<std::byte> bytes) override {
    const Instruction& value = code[from.value];
    const std::size_t offset = std::size_t{from.row} * value.width + from.column;
    if (is_view(value.op)) {
      const auto* first = reinterpret_cast<const std::byte*>(host_view(tape, value) + offset);
      std::copy_n(first, bytes.size(), bytes.data());
    } else if (bytes.size() >= kPageBytes) {
      download(bytes, advance(locator_.address(from.value), offset));
    } else {
      for (std::size_t next = offset * sizeof(float); !bytes.empty();) {
        const std::size_t count = std::min(bytes.size(), kPageBytes - next % kPageBytes);
        std::copy_n(page(code, from.value, next / kPageBytes) + next % kPageBytes, count,
                    bytes.data());
        bytes = bytes.subspan(count);
        next += count;
      }
    }
  }

  void reset() override {
    kept_.reset();
    replicas_.sweep();
  }

 private:
  /// A copy costs about the same up to this size, and rows that ran together are read together.
  static constexpr std::size_t kPageBytes = 1 << 16;

  /// Returns false if memory had to grow, which makes the addresses wrong.
  bool lower(const Tape& tape, const Code& code, const Plan& plan, Address kept) {
    upload_.clear();
    locator_.bind(tape, code, plan, kept, temporaries_.address());
    lowering_.begin(tape, code, plan);
    std::array<std::size_t, kWorkStreams> needs{};
    for (StepId id = 0; id < plan.steps.size(); ++id) {
      const Stream stream = order_[id].stream;
      needs[stream] =
          std::max(needs[stream], lowering_.add_step(plan.steps[id], workrooms_[stream].address()));
    }
    bool moved = upload_.reserve();
    for (Stream stream = 0; stream < kWorkStreams; ++stream) {
      moved |= workrooms_[stream].reserve(driver_, needs[stream]);
    }
    return !moved;
  }

  const std::byte* page(const Code& code, ValueId id, std::size_t index) {
    auto found = pages_.find({id, index});
    if (found == pages_.end()) {
      const std::size_t start = index * kPageBytes;
      const std::size_t total = std::size_t{code[id].rows} * code[id].width * sizeof(float);
      const std::size_t size = std::min(kPageBytes, total - start);
      const std::size_t place = page_bytes_.size();
      download({page_bytes_.extend(size), size}, locator_.address(id) + start);
      found = pages_.emplace(std::pair(id, index), place).first;
    }
    return &page_bytes_[found->second];
  }

  void download(std::span<std::byte> to, Address from) {
    loop_.done().hold(kReadStream);
    download_now(*driver_, kReadStream, to, from);
  }

  std::shared_ptr<Driver> driver_;
  Replicas& replicas_;
  KeptMemory<Memory> kept_;
  Memory temporaries_;
  std::array<Memory, kWorkStreams> workrooms_;

  Upload upload_{driver_};
  Locator locator_{replicas_, upload_};
  Lowering lowering_{locator_, upload_};
  StreamOrder order_;
  StreamLoop loop_;

  // The parts of values that have been read since the last plan.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::size_t> pages_;
  FlatArray<std::byte> page_bytes_;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const ExecutorOptions& options)
      : options_(options), driver_(open_driver(options.cuda.ordinal, options.cuda.tf32)) {}

  std::string describe() const override { return driver_->name(); }
  std::unique_ptr<DeviceContext> make_context() override {
    return std::make_unique<CudaContext>(driver_, replicas_, options_);
  }
  std::unique_ptr<Updater> make_updater() override { return make_gpu_updater(driver_, replicas_); }

 private:
  const ExecutorOptions& options_;
  std::shared_ptr<Driver> driver_;
  Replicas replicas_{driver_};
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(const ExecutorOptions& options) {
  return std::make_unique<CudaDevice>(options);
}

}  // namespace copse::detail
