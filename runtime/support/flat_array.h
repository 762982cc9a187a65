#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace copse::detail {

/// A vector of plain data for the loops that run once per node. Unlike `std::vector`, it can append
/// several elements with one check and without first zeroing them.
template <class Element>
class FlatArray {
  static_assert(std::is_trivially_copyable_v<Element>);

 public:
  FlatArray() = default;
  FlatArray(FlatArray&&) noexcept = default;
  FlatArray& operator=(FlatArray&&) noexcept = default;
  FlatArray(const FlatArray& other) { *this = other; }
  FlatArray& operator=(const FlatArray& other) {
    if (this == &other) return *this;
    clear();
    std::uninitialized_copy(other.begin(), other.end(), extend(other.size()));
    return *this;
  }

  /// Appends `count` elements for the caller to fill in. It may move all the others.
  Element* extend(std::size_t count) {
    make_room(count);
    return extend_within_room(count);
  }
  /// Appends `count` copies of an element.
  void append(std::size_t count, Element element) {
    // It writes whole groups, each a few wide stores, and so may write into the room past the end.
    constexpr std::size_t kGroup = 16;
    make_room(count + kGroup);
    for (Element* next = extend_within_room(count); next < end(); next += kGroup) {
      std::fill_n(next, kGroup, element);
    }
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
  Element& push_back(const Element& element) {
    if (size_ == capacity_) [[unlikely]] {
      return grow_and_push(element);
    }
    return data()[size_++] = element;
  }
  /// Drops the elements from `size` on.
  void truncate(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

  std::size_t size() const { return size_; }
  Element* data() const { return elements_.get(); }
  Element* begin() const { return data(); }
  Element* end() const { return data() + size_; }
  Element& operator[](std::size_t i) const { return data()[i]; }

 private:
  struct Free {
    void operator()(Element* elements) const {
      ::operator delete(static_cast<void*>(elements), kAlignment);
    }
  };
  static constexpr std::align_val_t kAlignment{alignof(Element)};

  /// What it does not copy stays untouched, and so takes no memory until it is used.
  [[gnu::noinline]] void grow(std::size_t size) {
    auto* larger = static_cast<Element*>(::operator new(2 * size * sizeof(Element), kAlignment));
    std::uninitialized_copy(begin(), end(), larger);
    elements_.reset(larger);
    capacity_ = 2 * size;
  }

  /// It takes a copy, since growing frees the array that the element may be in.
  [[gnu::always_inline]] Element& grow_and_push(Element element) { return *extend(1) = element; }

  std::unique_ptr<Element, Free> elements_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace copse::detail
