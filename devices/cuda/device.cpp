#include "devices/cuda/device.h"

#include <algorithm>
#include <numeric>

#include "devices/cuda/stream_queue.h"
#include "devices/cuda/updater.h"
#include "devices/kept_memory.h"

namespace copse::detail::cuda {
namespace {

/// One graph's values in the GPU's memory. Memory is used again without waiting, since each plan
/// follows the graph's earlier ones.
class CudaContext final : public DeviceContext {
 public:
  CudaContext(std::shared_ptr<Driver> driver, Replicas& replicas, Factors factors, Tracing tracing)
      : driver_(std::move(driver)),
        replicas_(replicas),
        deliveries_(factors),
        queue_(*driver_, order_, lowering_, tracing) {}

  bool is_asynchronous() const override { return true; }

  // Only lowering tells what a plan needs. It takes the memory that there is, which nearly always
  // suffices; if that has to move, `begin` lowers the plan again.
  std::size_t prepare(const Executable& executable, std::size_t /*threads*/) override {
    deliveries_.find(executable.code, executable.plan);
    late_biases_.find(executable.code, executable.plan, deliveries_);
    order_.assign(executable.plan, late_biases_.edges());
    lower(executable);
    return std::reduce(staging_needs_.begin(), staging_needs_.end(), upload_.floats()) +
           deliveries_.floats() + lowering_.host_floats();
  }

  void begin(const Executable& executable, Slack slack) override {
    recycle(pages_);
    page_bytes_.clear();
    while (make_room(executable.plan, slack)) lower(executable);
    locator_.touch_gradients();
    queue_.begin(executable, upload_);
  }
  std::size_t tile_count(StepId /*id*/, std::size_t /*threads*/) const override { return 1; }
  void run(StepId id, Tile /*tile*/, std::size_t /*thread*/) override { queue_.queue(id); }
  RunReport finish() override { return queue_.finish(); }
  void abandon() override { queue_.abandon(); }

  void keep(const Plan& plan) override { kept_.keep(plan.kept_floats); }

  void read(const Code& code, Ref from, std::span<std::byte> bytes) override {
    const std::size_t offset = code.offset(from);
    if (bytes.size() >= kPageBytes) return read_at(address_of(code, from), bytes);
    for (std::size_t next = offset * sizeof(float); !bytes.empty();) {
      const std::size_t count = std::min(bytes.size(), kPageBytes - next % kPageBytes);
      std::copy_n(page(code, from.value, next / kPageBytes) + next % kPageBytes, count,
                  bytes.data());
      bytes = bytes.subspan(count);
      next += count;
    }
  }

  void read_at(DeviceAddress from, std::span<std::byte> bytes) override {
    queue_.download(bytes, from);
  }
  DeviceAddress address_of(const Code& code, Ref ref) const override {
    return advance(locator_.address(ref.value), code.offset(ref));
  }

  void reset() override {
    kept_.reset();
    replicas_.sweep();
  }

 private:
  /// Small reads fetch a whole page. A copy of this size takes hardly longer than one of a row, and
  /// the other rows are likely to be read next.
  static constexpr std::size_t kPageBytes = 1 << 16;

  Address kept_address(const Plan& plan) const {
    const Memory* chunk = kept_.room_for(plan.kept_floats);
    return chunk == nullptr ? 0 : advance(chunk->address(), kept_.used());
  }

  void lower(const Executable& executable) {
    const Plan& plan = executable.plan;
    upload_.clear();
    locator_.bind(executable, kept_address(plan), temporaries_.address());
    lowering_.begin(executable, delivered_.address());
    staging_needs_ = {};
    for (const StepId id : plan.steps.ids()) {
      const std::uint32_t stream = order_[id].stream;
      const std::size_t need = lowering_.add_step(id, staging_[stream].address());
      staging_needs_[stream] = std::max(staging_needs_[stream], need);
    }
  }

  /// For the plan as it was last lowered. Returns whether any memory moved.
  bool make_room(const Plan& plan, Slack slack) {
    const Address kept = kept_address(plan);
    kept_.make_room(plan.kept_floats, slack,
                    [&](std::size_t floats) { return Memory(driver_, floats); });
    bool moved = kept != kept_address(plan);
    moved |= temporaries_.fit(driver_, plan.temporary_floats, slack);
    const Slack share{slack.most / (kWorkStreams + 2)};
    moved |= upload_.fit(share);
    moved |= delivered_.fit(driver_, deliveries_.floats(), share);
    for (std::uint32_t stream = 0; stream < kWorkStreams; ++stream) {
      moved |= staging_[stream].fit(driver_, staging_needs_[stream], share);
    }
    return moved;
  }

  const std::byte* page(const Code& code, ValueId id, std::size_t index) {
    auto found = pages_.find({id.index(), index});
    if (found == pages_.end()) {
      const std::size_t start = index * kPageBytes;
      const std::size_t total = code.floats(id) * sizeof(float);
      const std::size_t size = std::min(kPageBytes, total - start);
      const std::size_t place = page_bytes_.size();
      queue_.download({page_bytes_.extend(size), size}, locator_.address(id) + start);
      found = pages_.emplace(std::pair(id.index(), index), place).first;
    }
    return &page_bytes_[found->second];
  }

  std::shared_ptr<Driver> driver_;
  Replicas& replicas_;
  KeptMemory<Memory> kept_;
  Memory temporaries_, delivered_;
  std::array<Memory, kWorkStreams> staging_;
  std::array<std::size_t, kWorkStreams> staging_needs_{};  // In floats.

  Upload upload_{driver_};
  Locator locator_{replicas_, upload_};
  Deliveries deliveries_;
  LateBiases late_biases_;
  Lowering lowering_{locator_, upload_, deliveries_, late_biases_};
  StreamOrder order_;
  StreamQueue queue_;

  // The parts of values that have been read since the last plan.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, std::size_t> pages_;
  FlatArray<std::byte> page_bytes_;
};

class GpuMemory final : public DeviceMemory {
 public:
  explicit GpuMemory(Memory memory) : memory_(std::move(memory)) {}
  DeviceAddress address() const override { return memory_.address(); }

 private:
  Memory memory_;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(const CudaOptions& options, Precision precision, Tracing tracing)
      : driver_(open_driver(options.ordinal, options.tf32)),
        factors_{precision},
        tf32_(options.tf32),
        tracing_(tracing) {}

  std::string describe() const override { return driver_->name(); }
  std::string name_products() const override {
    return (tf32_ && !factors_.are_rounded() ? "TF32" : to_string(factors_.dtype())) + " on cuBLAS";
  }
  // Assumed for a data-centre GPU: about 10 TFLOP/s, and 4 microseconds to launch a step.
  DeviceSpeed nominal_speed() const override { return {60, 60, 0.03}; }
  double measure_peak() const override { return 0; }
  std::unique_ptr<DeviceContext> make_context() override {
    return std::make_unique<CudaContext>(driver_, replicas_, factors_, tracing_);
  }
  std::unique_ptr<Updater> make_updater() override {
    return cuda::make_updater(driver_, replicas_);
  }

  std::unique_ptr<DeviceMemory> allocate(std::size_t floats) override {
    return std::make_unique<GpuMemory>(Memory(driver_, floats));
  }

  void copy(std::span<const DeviceCopy> copies) override {
    std::vector<CopiedPiece> pieces;
    for (const auto& [from, to, floats] : copies) {
      for (std::size_t i = 0; i < floats; i += CopiedPiece::kMostFloats) {
        pieces.push_back(
            {advance(from, i), advance(to, i), std::min(CopiedPiece::kMostFloats, floats - i)});
      }
    }
    if (pieces.empty()) return;
    const std::lock_guard lock(copy_mutex_);
    const auto bytes = std::as_bytes(std::span(pieces));
    pieces_.fit(driver_, bytes.size() / sizeof(float));
    upload_now(*driver_, driver_->plans.join(), pieces_.address(), bytes);
    driver_->launch(kMainStream, {Kernel::copy_pieces, narrow(pieces.size()), Launch::kMostThreads,
                                  0, pieces_.address()});
    driver_->wait(kMainStream);
  }

 private:
  std::shared_ptr<Driver> driver_;
  Factors factors_;
  bool tf32_;
  Tracing tracing_;
  Replicas replicas_{driver_};
  std::mutex copy_mutex_;
  Memory pieces_;  // Those of the latest copy.
};

}  // namespace

std::unique_ptr<Device> make_device(const CudaOptions& options, Precision precision,
                                    Tracing tracing) {
  return std::make_unique<CudaDevice>(options, precision, tracing);
}

}  // namespace copse::detail::cuda
