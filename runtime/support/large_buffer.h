#pragma once

#include <cstddef>
#include <memory>

namespace copse::detail {

/// Uninitialised memory that is read all over. From `kHugePage` up it asks for huge pages, without
/// which nearly every read would also miss in the processor's cache of page addresses.
class LargeBuffer {
 public:
  static constexpr std::size_t kHugePage = std::size_t{2} << 20U;

  LargeBuffer() = default;
  explicit LargeBuffer(std::size_t bytes);

  /// It starts on a cache line.
  void* data() const { return data_; }

 private:
  std::shared_ptr<void> owner_;
  void* data_ = nullptr;
};

}  // namespace copse::detail
