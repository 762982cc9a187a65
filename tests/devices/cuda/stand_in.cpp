#include "tests/devices/cuda/stand_in.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "devices/cuda/kernels/block.h"
#include "runtime/support/fail.h"

namespace copse::stand_in {
namespace {

using namespace detail::cuda;
using detail::fail;

/// One for all stand-ins, since they share the ledger.
std::unique_lock<std::mutex> lock() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

/// Blocks of poisoned memory: as floats they are NaN, and as addresses they lead nowhere.
class Heap {
 public:
  Address allocate(std::size_t bytes) {
    require(bytes > 0, "an empty allocation");
    void* block = std::memset(::operator new(bytes, kAlignment), 0xFF, bytes);
    return sizes_.emplace(reinterpret_cast<Address>(block), bytes).first->first;
  }
  std::size_t free(Address address) {
    ::operator delete(at<void>(address), kAlignment);
    return sizes_.extract(address).mapped();
  }
  bool holds(Address first, std::size_t bytes) const {
    const auto above = sizes_.upper_bound(first);
    return above != sizes_.begin() &&
           first + bytes <= std::prev(above)->first + std::prev(above)->second;
  }

 private:
  static constexpr std::align_val_t kAlignment{256};
  std::map<Address, std::size_t> sizes_;
};

/// The end of a stream's first `count` pieces of work.
struct Point {
  Stream stream = 0;
  std::size_t count = 0;
};

class Queues {
 public:
  Stream open() {
    queues_.emplace_back();
    done_.push_back(0);
    return detail::narrow(queues_.size() - 1);
  }
  void add(Stream stream, std::function<void()> work, Point after = {}) {
    queues_.at(stream).push_back({std::move(work), after});
  }
  Point end(Stream stream) const { return {stream, done_[stream] + queues_[stream].size()}; }
  bool reached(Point point) const { return done_[point.stream] >= point.count; }

  void run_to(Point point) {
    ledger().waits += reached(point) ? 0 : 1;
    while (!reached(point)) {
      const auto stream = static_cast<Stream>(random() % queues_.size());
      auto& queue = queues_[stream];
      for (auto burst = 1U << random() % 8;
           burst > 0 && !queue.empty() && reached(queue.front().after); --burst) {
        queue.front().work();
        queue.pop_front();
        ++done_[stream];
      }
    }
  }
  void run_all() {
    for (Stream stream = 0; stream < queues_.size(); ++stream) run_to(end(stream));
  }

  std::mt19937 random{static_cast<std::uint32_t>(ledger().launches)};

 private:
  struct Piece {
    std::function<void()> work;
    Point after;
  };

  std::deque<std::deque<Piece>> queues_{1};
  std::vector<std::size_t> done_{0};
};

class HostEvent final : public Event {
 public:
  HostEvent(Queues& queues, bool timed) : queues_(queues), timed_(timed) {}

  void record(Stream stream) override {
    const auto guard = lock();
    queues_.add(stream, [time = time_] { *time = Clock::now(); });
    point_ = queues_.end(stream);
  }
  void hold(Stream stream) override {
    const auto guard = lock();
    queues_.add(
        stream, [] {}, point_);
  }
  bool reached() override {
    const auto guard = lock();
    return queues_.reached(point_);
  }
  void wait() override {
    const auto guard = lock();
    queues_.run_to(point_);
  }
  double seconds_since(const Event& earlier) override {
    const auto guard = lock();
    const auto& other = static_cast<const HostEvent&>(earlier);
    require(has_time() && other.has_time(), "the time of an event that has none");
    return std::chrono::duration<double>(*time_ - *other.time_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  bool has_time() const { return timed_ && point_.count > 0 && queues_.reached(point_); }

  Queues& queues_;
  bool timed_;
  Point point_;
  std::shared_ptr<Clock::time_point> time_ = std::make_shared<Clock::time_point>();
};

class HostDriver final : public Driver {
 public:
  explicit HostDriver(bool tf32) : tf32_(tf32) {}

  std::string name() const override { return "the stand-in"; }

  Address allocate(std::size_t bytes) override {
    const auto guard = lock();
    const auto size = static_cast<std::int64_t>(bytes);
    if (size > ledger().capacity - ledger().bytes_held) {
      fail("cuda", "cannot allocate {} bytes on the GPU: out of memory", bytes);
    }
    ++ledger().allocations;
    ledger().bytes_held += size;
    return device_.allocate(bytes);
  }
  void free(Address address) noexcept override {
    const auto guard = lock();
    queues_.run_all();
    ledger().bytes_held -= static_cast<std::int64_t>(device_.free(address));
  }
  std::byte* allocate_pinned(std::size_t bytes) override {
    const auto guard = lock();
    return at<std::byte>(pinned_.allocate(bytes));
  }
  void free_pinned(std::byte* memory) noexcept override {
    const auto guard = lock();
    queues_.run_all();
    pinned_.free(reinterpret_cast<Address>(memory));
  }

  Stream open_stream() override {
    const auto guard = lock();
    return queues_.open();
  }
  std::unique_ptr<Event> make_event(bool timed) override {
    return std::make_unique<HostEvent>(queues_, timed);
  }
  void wait(Stream stream) override {
    const auto guard = lock();
    queues_.run_to(queues_.end(stream));
  }

  void upload(Stream stream, Address to, std::span<const std::byte> from) override {
    const auto guard = lock();
    require_held(to, from.size());
    ++ledger().uploads;
    ledger().pinned_uploads +=
        pinned_.holds(reinterpret_cast<Address>(from.data()), from.size()) ? 1 : 0;
    queues_.add(stream, [=] { std::memcpy(at<void>(to), from.data(), from.size()); });
  }
  void download(Stream stream, std::span<std::byte> to, Address from) override {
    const auto guard = lock();
    require_held(from, to.size());
    ++ledger().downloads;
    queues_.add(stream, [=] {
      std::memcpy(to.data(), at<void>(from), to.size());
      const std::span words(at<const std::uint32_t>(from), to.size() / sizeof(std::uint32_t));
      ledger().poison_downloads += std::ranges::count(words, UINT32_MAX);
    });
  }
  void zero(Stream stream, Address first, std::size_t bytes) override {
    const auto guard = lock();
    require_held(first, bytes);
    queues_.add(stream, [=] { std::memset(at<void>(first), 0, bytes); });
  }

  void launch(Stream stream, const Launch& launch) override {
    const auto guard = lock();
    require(launch.blocks > 0 && launch.blocks < 1U << 31U, "a grid of that size");
    require(std::has_single_bit(launch.threads) && launch.threads <= Launch::kMostThreads,
            "a block of that size");
    require(launch.shared_bytes <= 48 * 1024, "that much shared memory");
    require_held(launch.description, 1);
    count_launch(stream);
    queues_.add(stream, [this, launch] {
      ++ledger().kernels_run;
      run_kernel(launch, queues_.random);
    });
  }
  void multiply(Stream stream, const Gemm& gemm) override { multiply(stream, gemm, tf32_); }
  void multiply(Stream stream, const Gemm& gemm, bool tf32) {
    const auto guard = lock();
    require(gemm.m > 0 && gemm.n > 0 && gemm.k > 0 && gemm.count > 0, "an empty product");
    require(stream != kMainStream, "a product on the stream that threads share");
    require(!gemm.c.transposed, "a transposed result");
    require(gemm.count == 1 || gemm.c.stride >= gemm.c.leading * gemm.n, "results that overlap");
    require_matrix(gemm, gemm.a, gemm.m, gemm.k);
    require_matrix(gemm, gemm.b, gemm.k, gemm.n);
    require_matrix(gemm, gemm.c, gemm.m, gemm.n);
    count_launch(stream);
    queues_.add(stream, [gemm, tf32] { run_gemm(gemm, tf32); });
  }

  void begin_range(const char* /*name*/) noexcept override {
    const auto guard = lock();
    ++ledger().ranges;
    ++ledger().open_ranges;
  }
  void end_range() noexcept override {
    const auto guard = lock();
    --ledger().open_ranges;
  }

 private:
  void require_held(Address first, std::size_t bytes) const {
    require(bytes > 0 && device_.holds(first, bytes), "a range outside the GPU's memory");
  }
  void require_matrix(const Gemm& gemm, const Gemm::Matrix& matrix, Index rows,
                      Index columns) const {
    if (matrix.transposed) std::swap(rows, columns);
    require(matrix.leading >= rows, "a leading dimension below the number of rows");
    std::size_t size = gemm.dtype == DType::float64 ? sizeof(double) : sizeof(float);
    if (gemm.dtype == DType::bfloat16 && &matrix != &gemm.c) {
      size = 2;
      require(matrix.first % 16 == 0 && matrix.leading % 8 == 0,
              "rows too ragged for tensor cores");
    }
    require(matrix.first % size == 0, "a misaligned matrix");
    require_held(matrix.first,
                 size * ((gemm.count - 1) * matrix.stride + (columns - 1) * matrix.leading + rows));
  }
  static void count_launch(Stream stream) {
    if (--ledger().launches_to_fault == 0) fail("cuda", "cannot launch a kernel: a planted fault");
    ++ledger().launches;
    ledger().busy_streams.insert(stream);
  }

  bool tf32_;
  Heap device_, pinned_;
  Queues queues_;
};

}  // namespace

Ledger& ledger() {
  static Ledger ledger;
  return ledger;
}

void multiply(Driver& driver, Stream stream, const Gemm& gemm, bool tf32) {
  static_cast<HostDriver&>(driver).multiply(stream, gemm, tf32);
}

std::shared_ptr<Driver> make_driver(bool tf32) {
  const auto guard = lock();
  return std::make_shared<HostDriver>(tf32);
}

}  // namespace copse::stand_in
