#include "devices/cuda/memory.h"

namespace copse::detail::cuda {

Memory::Memory(std::shared_ptr<Driver> driver, std::size_t floats)
    : driver_(std::move(driver)),
      address_(floats == 0 ? 0 : driver_->allocate(floats * sizeof(float))),
      size_(floats) {}

Memory::~Memory() {
  if (size_ > 0) driver_->free(address_);
}

bool Memory::fit(const std::shared_ptr<Driver>& driver, std::size_t floats, Slack slack) {
  if (slack.accepts(size_, floats)) return false;
  *this = Memory();
  *this = Memory(driver, slack.added_to(floats));
  return true;
}

void Memory::zero() const {
  if (size_ > 0) driver_->zero(driver_->plans.join(), address_, size_ * sizeof(float));
}

void Memory::read(std::span<float> values) const {
  if (!values.empty()) {
    download_now(*driver_, driver_->plans.join(), std::as_writable_bytes(values), address_);
  }
}

void Memory::write(std::span<const float> values) const {
  if (!values.empty()) upload_now(*driver_, driver_->plans.join(), address_, std::as_bytes(values));
}

std::span<std::byte> Pinned::take(std::size_t bytes) {
  copied_->wait();
  if (bytes > size_) {
    constexpr std::size_t kLeastBytes = 1 << 16;  // Pinning is slow, whatever the size.
    const std::size_t larger = std::max(2 * bytes, kLeastBytes);
    bytes_.reset(bytes_.get_deleter().driver->allocate_pinned(larger));
    size_ = larger;
  }
  return {data(), bytes};
}

void download_now(Driver& driver, Stream stream, std::span<std::byte> to, Address from) {
  if (to.empty()) return;
  driver.download(stream, to, from);
  driver.wait(stream);
}

void upload_now(Driver& driver, Stream stream, Address to, std::span<const std::byte> from) {
  if (from.empty()) return;
  driver.upload(stream, to, from);
  driver.wait(stream);
}

}  // namespace copse::detail::cuda
