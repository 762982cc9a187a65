#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace copse::detail {

/// The stacks of one graph's waiting samples. Mapping one is slow, so they are reused.
///
/// Each is larger than was asked for, by room for the library's own frames, and lies above a guard
/// that is at least as large as the stack. Neither takes memory until it is touched.
class StackPool {
 public:
  using Stack = std::span<std::byte>;

  explicit StackPool(std::size_t sample_bytes);
  StackPool(const StackPool&) = delete;
  StackPool& operator=(const StackPool&) = delete;
  ~StackPool() { unmap_beyond(0); }

  /// Whether one more may be taken. It is false once the graph has many, or the process is running
  /// short of mappings or of address space. It maps stacks ahead in order to find out.
  bool has_room();
  /// Call it without room only if nothing could go on otherwise. It may then throw `bad_alloc`.
  Stack take();
  void give_back(Stack stack) noexcept { free_.push_back(stack); }
  /// Unmaps the free stacks beyond what a large batch needs.
  void trim();

 private:
  static constexpr std::size_t kMostInUse = 4096;
  /// So many are mapped ahead. When the system refuses one they are unmapped, which leaves the rest
  /// of the program something to go on with.
  static constexpr std::size_t kSpares = 16;

  std::size_t in_use() const { return mapped_ - free_.size(); }
  bool map_one() noexcept;
  void unmap_beyond(std::size_t kept);

  std::size_t stack_bytes_, guard_bytes_;
  std::size_t mapped_ = 0;
  bool refused_ = false;  // Whether the system has refused a stack since the last `trim`.
  std::vector<Stack> free_;
};

}  // namespace copse::detail
