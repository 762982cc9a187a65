#pragma once

#include <cstring>
#include <deque>
#include <span>

#include "devices/cuda/memory.h"
#include "runtime/support/buffer.h"
#include "runtime/support/flat_array.h"

namespace copse::detail::cuda {

/// Collects all that some launches need from the host, and sends it up in one copy.
///
/// Its parts hold each other's addresses. So if it outgrows its place on the GPU, it gets a larger
/// one and must be filled again.
class Upload {
 public:
  explicit Upload(std::shared_ptr<Driver> driver) : driver_(std::move(driver)) {}

  void clear() { units_.clear(); }
  /// Returns where the elements will be. Each array follows the last, at a multiple of 16 bytes.
  template <class T>
  Address add(std::span<const T> elements) {
    const Address address = memory_.address() + units_.size() * sizeof(Unit);
    if (elements.empty()) return address;
    Unit* first = units_.extend(divide_up(elements.size_bytes(), sizeof(Unit)));
    *(units_.end() - 1) = {};
    std::memcpy(first, elements.data(), elements.size_bytes());
    return address;
  }
  template <class T>
  Address add_one(const T& element) {
    return add(std::span(&element, 1));
  }

  std::size_t floats() const { return units_.size() * sizeof(Unit) / sizeof(float); }
  /// Makes room on the GPU for all that has been added. Returns whether that moved it.
  bool fit(Slack slack = {}) { return memory_.fit(driver_, floats(), slack); }
  /// Queues the copy. The host may get only a few of them ahead of the GPU.
  void send(Stream stream);

 private:
  struct Unit {
    std::uint64_t low, high;
  };

  std::shared_ptr<Driver> driver_;
  FlatArray<Unit> units_;
  Memory memory_;
  std::deque<Pinned> buffers_;  // The oldest first.
};

}  // namespace copse::detail::cuda
