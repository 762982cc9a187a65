#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "devices/cuda/kernels/launches.h"

namespace copse::detail::cuda {

/// A stream runs what it is given in order, and waits for no other unless an event makes it.
using Stream = std::uint32_t;

/// The stream for what plans share: it uploads weights, clears and reads gradients, and runs the
/// optimizer. Each graph has streams of its own for its plans, so that those of several overlap.
constexpr Stream kMainStream = 0;

/// A point in a stream. One that was never recorded has been reached.
class Event {
 public:
  virtual ~Event() = default;

  /// Moves it to the present end of a stream. Those that wait for its old place still do.
  virtual void record(Stream stream) = 0;
  /// Makes whatever a stream is given from now on wait for this event.
  virtual void hold(Stream stream) = 0;
  virtual bool reached() = 0;
  virtual void wait() = 0;
  /// Both events must be timed ones, and have been reached.
  virtual double seconds_since(const Event& earlier) = 0;
};

/// `count` times `c = op(a) op(b)`, or `c +=`, by cuBLAS's rules: matrices are column-major, `c` is
/// `m` by `n`, and no leading dimension is below its matrix's stored rows. No extent is 0.
struct Gemm {
  struct Matrix {
    Address first;
    std::int64_t leading;
    std::int64_t stride = 0;  ///< To the next of the `count`, in elements.
    bool transposed = false;
  };

  std::int64_t m, n, k;
  Matrix a, b, c;
  bool accumulates = false;
  std::int64_t count = 1;
  /// Of `a` and `b`: float32, float64 or bfloat16. With the last, `c` is float32 and `count` is 1.
  DType dtype = DType::float32;
};

/// The ends of the plans that the main stream does not follow yet. If it followed each at once,
/// every plan would wait for all before it. It is thread-safe.
class RunningPlans {
 public:
  /// The event stays listed until `join` or `remove`.
  void add(Event& end) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::find(ends_, &end) == ends_.end()) ends_.push_back(&end);
  }
  void remove(Event& end) {
    const std::lock_guard lock(mutex_);
    std::erase(ends_, &end);
  }
  /// Returns the main stream, which now follows all plans. Whatever changes a parameter or touches
  /// a gradient must come after this.
  Stream join() {
    const std::lock_guard lock(mutex_);
    for (Event* end : ends_) end->hold(kMainStream);
    ends_.clear();
    return kMainStream;
  }

 private:
  std::mutex mutex_;
  std::vector<Event*> ends_;
};

/// All that Copse asks of CUDA and cuBLAS, for one GPU. Any thread may call it. A failure throws,
/// though that of queued work shows only in a later call.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual std::string name() const = 0;

  // No size is 0. Freeing first waits for every stream.
  virtual Address allocate(std::size_t bytes) = 0;
  virtual void free(Address address) noexcept = 0;
  virtual std::byte* allocate_pinned(std::size_t bytes) = 0;
  virtual void free_pinned(std::byte* memory) noexcept = 0;

  /// It lasts as long as the driver. One thread at a time may queue products on it.
  virtual Stream open_stream() = 0;
  /// The driver must outlive the event.
  virtual std::unique_ptr<Event> make_event(bool timed) = 0;
  virtual void wait(Stream stream) = 0;

  // These queue work. The host's side of a copy must be left alone until the stream has done it.
  virtual void upload(Stream stream, Address to, std::span<const std::byte> from) = 0;
  virtual void download(Stream stream, std::span<std::byte> to, Address from) = 0;
  virtual void zero(Stream stream, Address first, std::size_t bytes) = 0;
  virtual void launch(Stream stream, const Launch& launch) = 0;
  virtual void multiply(Stream stream, const Gemm& gemm) = 0;

  /// Ranges of the calling thread's time, for NVIDIA's profilers. They nest.
  virtual void begin_range(const char* name) noexcept = 0;
  virtual void end_range() noexcept = 0;

  RunningPlans plans;
};

/// Throws if this build or this machine cannot run on that GPU.
std::shared_ptr<Driver> open_driver(int ordinal, bool tf32);

}  // namespace copse::detail::cuda
