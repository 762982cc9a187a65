#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/support/flat_array.h"

namespace copse::detail {

/// `kNone` stands for a missing `Id` of any kind, and for a missing 32-bit position.
enum None : std::uint32_t { kNone = UINT32_MAX };

/// A size or a position in 32 bits. The limit on a tape's size bounds all that pass through here.
constexpr std::uint32_t narrow(std::size_t n) { return static_cast<std::uint32_t>(n); }

/// A position in one kind of array. Ids with different tags do not convert to each other or to
/// integers, so a node cannot be passed for a value, nor a row for a step.
template <class Tag>
class Id {
 public:
  Id() = default;
  constexpr Id(None /*none*/) : index_(kNone) {}
  constexpr explicit Id(std::size_t index) : index_(narrow(index)) {}

  constexpr std::uint32_t index() const { return index_; }

  constexpr Id& operator++() { return *this = *this + 1; }
  constexpr Id& operator--() { return *this = *this - 1; }
  friend constexpr Id operator+(Id id, std::uint32_t n) { return Id(id.index_ + n); }
  friend constexpr Id operator-(Id id, std::uint32_t n) { return Id(id.index_ - n); }
  friend constexpr std::uint32_t operator-(Id a, Id b) { return a.index_ - b.index_; }

  // Spelled out, since GCC does not always reduce `<=>` to one comparison.
  friend constexpr bool operator==(Id a, Id b) { return a.index_ == b.index_; }
  friend constexpr bool operator<(Id a, Id b) { return a.index_ < b.index_; }
  friend constexpr bool operator>(Id a, Id b) { return b < a; }
  friend constexpr bool operator<=(Id a, Id b) { return !(b < a); }
  friend constexpr bool operator>=(Id a, Id b) { return !(a < b); }
  friend constexpr auto operator<=>(Id a, Id b) { return a.index_ <=> b.index_; }

 private:
  std::uint32_t index_;
};

/// The ids from `first` up to `last`, for a range-based `for`.
template <class Key>
struct IdRange {
  struct Iterator {
    Key operator*() const { return id; }
    void operator++() { ++id; }
    bool operator==(const Iterator&) const = default;

    Key id;
  };
  Iterator begin() const { return {first}; }
  Iterator end() const { return {last}; }

  Key first, last;
};

/// An array whose elements are found by one kind of id, and by nothing else.
template <class Key, class Array>
class IndexedBy : public Array {
 public:
  using Array::Array;

  decltype(auto) operator[](Key id) { return Array::operator[](id.index()); }
  decltype(auto) operator[](Key id) const { return Array::operator[](id.index()); }

  /// The id that the next element to be appended will get.
  Key end_id() const { return Key(this->size()); }
  Key last_id() const { return end_id() - 1; }
  IdRange<Key> ids() const { return {Key(0), end_id()}; }
};

template <class Key, class Element>
using IdVector = IndexedBy<Key, std::vector<Element>>;
template <class Key, class Element>
using IdArray = IndexedBy<Key, FlatArray<Element>>;

}  // namespace copse::detail
