#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "devices/cuda/kernels/launches.h"

namespace copse::detail::cuda {

/// A stream runs what it is given in order, and waits for no other unless an event makes it.
using Stream = std::uint32_t;

/// Plans start and end on the main stream, and use the other work streams in between. So whatever
/// is queued there follows all earlier work. Reads have their own, to wait for only what they need.
constexpr Stream kMainStream = 0, kWorkStreams = 3, kReadStream = kWorkStreams;
constexpr Stream kStreams = kReadStream + 1;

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
  DType dtype = DType::float32;  ///< Or float64.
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
};

/// Throws if this build or this machine cannot run on that GPU.
std::shared_ptr<Driver> open_driver(int ordinal, bool tf32);

}  // namespace copse::detail::cuda
