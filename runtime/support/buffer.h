#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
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

/// How much more than a need to allocate, so that most later batches fit too.
struct Slack {
  std::size_t added_to(std::size_t floats) const {
    return round_up(floats + std::min(floats / 2, most), kFloatsPerLine);
  }
  /// Whether memory of `size` floats can serve for a need, being neither too small nor too large.
  bool accepts(std::size_t size, std::size_t floats) const {
    return size >= floats && size - floats < most + kFloatsPerLine;
  }

  std::size_t most = SIZE_MAX / 2;  ///< In floats. A memory limit lowers it.
};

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
    if (size > size_) replace(size);
  }
  /// Likewise, for a need that varies.
  void fit(std::size_t size, Slack slack = {}) {
    if (!slack.accepts(size_, size)) replace(slack.added_to(size));
  }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Delete {
    void operator()(float* data) const { ::operator delete[](data, kAlignment); }
  };

  void replace(std::size_t size) {
    *this = Buffer();  // First, so that the two never exist together.
    *this = Buffer(size);
  }

  std::unique_ptr<float[], Delete> data_;
  std::size_t size_ = 0;
};

}  // namespace copse::detail
