#include "devices/cuda/upload.h"

#include <algorithm>

namespace copse::detail::cuda {

void Upload::send(Stream stream) {
  constexpr std::size_t kMostBuffers = 4;
  if (buffers_.size() < kMostBuffers &&
      (buffers_.empty() || !buffers_.front().copied().reached())) {
    buffers_.emplace_back(*driver_);
  } else {
    std::rotate(buffers_.begin(), buffers_.begin() + 1, buffers_.end());
  }
  Pinned& buffer = buffers_.back();
  const std::span<std::byte> bytes = buffer.take(units_.size() * sizeof(Unit));
  std::memcpy(bytes.data(), units_.data(), bytes.size());
  driver_->upload(stream, memory_.address(), bytes);
  buffer.copied().record(stream);
}

}  // namespace copse::detail::cuda
