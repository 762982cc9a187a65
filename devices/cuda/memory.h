#pragma once

#include <memory>
#include <span>
#include <utility>

#include "devices/cuda/driver.h"
#include "runtime/support/buffer.h"

namespace copse::detail::cuda {

/// Uninitialised floats on the GPU. Freeing them waits for all queued work.
class Memory {
 public:
  Memory() = default;
  Memory(std::shared_ptr<Driver> driver, std::size_t floats);
  Memory(Memory&& other) noexcept { swap(other); }
  Memory& operator=(Memory other) noexcept {
    swap(other);
    return *this;
  }
  ~Memory();

  Address address() const { return address_; }
  std::size_t size() const { return size_; }

  /// Makes room for `floats`. Returns whether that moved it, which drops its contents.
  bool fit(const std::shared_ptr<Driver>& driver, std::size_t floats, Slack slack = {});

  // These follow all plans, on the main stream. The copies wait for it.
  void zero() const;
  void read(std::span<float> values) const;
  void write(std::span<const float> values) const;

 private:
  void swap(Memory& other) noexcept {
    std::swap(driver_, other.driver_);
    std::swap(address_, other.address_);
    std::swap(size_, other.size_);
  }

  std::shared_ptr<Driver> driver_;
  Address address_ = 0;
  std::size_t size_ = 0;
};

/// Host memory that a copy can use while the host does other things, and the end of the last such
/// copy. The driver must outlive it.
class Pinned {
 public:
  explicit Pinned(Driver& driver)
      : bytes_(nullptr, Free{&driver}), copied_(driver.make_event(false)) {}

  Event& copied() const { return *copied_; }
  std::byte* data() const { return bytes_.get(); }
  /// Waits for the last copy, and makes room for the next.
  std::span<std::byte> take(std::size_t bytes);

 private:
  struct Free {
    Driver* driver;
    void operator()(std::byte* memory) const { driver->free_pinned(memory); }
  };

  std::unique_ptr<std::byte, Free> bytes_;
  std::size_t size_ = 0;
  std::unique_ptr<Event> copied_;
};

// Copies that have ended when they return.
void download_now(Driver& driver, Stream stream, std::span<std::byte> to, Address from);
void upload_now(Driver& driver, Stream stream, Address to, std::span<const std::byte> from);

}  // namespace copse::detail::cuda
