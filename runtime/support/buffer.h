#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

namespace copse::detail {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kFloatsPerLine = kCacheLine / sizeof(float);

constexpr std::size_t divide_up(std::size_t n, std::size_t unit) { return (n + unit - 1) / unit; }
constexpr std::size_t round_up(std::size_t n, std::size_t unit) {
  return divide_up(n, unit) * unit;
}

/// How many floats to allocate for a need that varies, so that most later batches fit too.
constexpr std::size_t with_slack(std::size_t floats) {
  return round_up(floats + floats / 2, kFloatsPerLine);
}

/// Uninitialised floats that start on a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) : data_(new (kAlignment) float[size]), size_(size) {}

  static Buffer zeros(std::size_t size) {
    Buffer buffer(size);
    std::fill_n(buffer.data(), size, 0.0F);
    return buffer;
  }

  float* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  std::span<float> span() const { return {data(), size_}; }

  /// Makes room for `size` floats, dropping the contents if that takes a new allocation.
  void reserve(std::size_t size) {
    if (size <= size_) return;
    *this = Buffer();
    *this = Buffer(size);
  }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Delete {
    void operator()(float* data) const { ::operator delete[](data, kAlignment); }
  };

  std::unique_ptr<float[], Delete> data_;
  std::size_t size_ = 0;
};

}  // namespace copse::detail
