#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>

namespace copse::detail {

/// A vector of plain data for the loops that run once per node. Unlike `std::vector`, it can append
/// several elements with one check and without first zeroing them.
template <class Element>
class FlatArray {
  static_assert(std::is_trivial_v<Element>);

 public:
  /// Appends `count` elements for the caller to fill in. It may move all the others.
  Element* extend(std::size_t count) {
    make_room(count);
    return extend_within_room(count);
  }
  /// `extend` in two parts, so that a loop can make room once and then append with no check.
  void make_room(std::size_t count) {
    if (size_ + count > capacity_) [[unlikely]] {
      grow(size_ + count);
    }
  }
  Element* extend_within_room(std::size_t count) {
    size_ += count;
    return end() - count;
  }
  std::size_t room() const { return capacity_ - size_; }
  void push_back(Element element) { *extend(1) = element; }
  /// Drops the elements from `size` on.
  void truncate(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

  std::size_t size() const { return size_; }
  Element* data() const { return elements_.get(); }
  Element* begin() const { return data(); }
  Element* end() const { return data() + size_; }
  Element& operator[](std::size_t i) const { return data()[i]; }

 private:
  [[gnu::noinline]] void grow(std::size_t size) {
    auto larger = std::make_unique_for_overwrite<Element[]>(2 * size);
    std::copy(begin(), end(), larger.get());
    elements_ = std::move(larger);
    capacity_ = 2 * size;
  }

  std::unique_ptr<Element[]> elements_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace copse::detail
