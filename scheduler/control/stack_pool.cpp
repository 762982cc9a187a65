#include "scheduler/control/stack_pool.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <fstream>
#include <new>

#include <sys/mman.h>
#include <sys/resource.h>

#include "runtime/support/buffer.h"

namespace copse::detail {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20U;
/// An evaluation may run on a sample's stack, and Eigen and a GPU's driver have large frames.
constexpr std::size_t kLibraryStackBytes = kMebibyte;
/// No frame that would fit a thread's usual stack can step over this.
constexpr std::size_t kLeastGuardBytes = 8 * kMebibyte;

/// The stacks of all pools, since the limits that they count against are the process's.
class ProcessStacks {
 public:
  static ProcessStacks& get() {
    static ProcessStacks stacks;
    return stacks;
  }

  void add(std::size_t bytes) {
    ++count_;
    bytes_ += bytes;
  }
  void remove(std::size_t bytes) {
    --count_;
    bytes_ -= bytes;
  }

  /// How much they use of their allowance, which is half of the mappings that the process may have
  /// and a quarter of its address space. A stack and its guard are two mappings.
  double share() const {
    rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(RLIMIT_AS, &address_space);
    return 4 * std::max(static_cast<double>(count_) / most_mappings_,
                        static_cast<double>(bytes_) / static_cast<double>(address_space.rlim_cur));
  }

 private:
  ProcessStacks() { std::ifstream("/proc/sys/vm/max_map_count") >> most_mappings_; }

  double most_mappings_ = 65'530;  // Linux's default.
  std::atomic<std::size_t> count_ = 0, bytes_ = 0;
};

}  // namespace

StackPool::StackPool(std::size_t sample_bytes)
    : stack_bytes_(round_up(sample_bytes + kLibraryStackBytes, kMebibyte)),
      guard_bytes_(std::max(stack_bytes_, kLeastGuardBytes)) {
  ProcessStacks::get();  // The first call may throw, which the other members must not.
}

bool StackPool::has_room() {
  if (in_use() >= kMostInUse) return false;
  while (free_.size() <= kSpares && !refused_ && ProcessStacks::get().share() < 1) {
    refused_ = !map_one();
    if (refused_) unmap_beyond(0);
  }
  return !free_.empty();
}

StackPool::Stack StackPool::take() {
  if (free_.empty() && !map_one()) throw std::bad_alloc();
  const Stack stack = free_.back();
  free_.pop_back();
  return stack;
}

// Idle graphs must not hold the whole allowance while others wait for stacks.
void StackPool::trim() {
  refused_ = false;
  if (!free_.empty()) unmap_beyond(ProcessStacks::get().share() < 0.5 ? kMostInUse / 8 : 0);
}

bool StackPool::map_one() noexcept {
  try {
    free_.reserve(std::bit_ceil(mapped_ + 1));  // So that giving one back cannot throw.
  } catch (const std::bad_alloc&) {
    return false;
  }
  const std::size_t bytes = guard_bytes_ + stack_bytes_;
  void* guard = ::mmap(nullptr, bytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (guard == MAP_FAILED) return false;
  const Stack stack(static_cast<std::byte*>(guard) + guard_bytes_, stack_bytes_);
  if (::mprotect(stack.data(), stack.size(), PROT_READ | PROT_WRITE) != 0) {
    ::munmap(guard, bytes);
    return false;
  }
  ::madvise(stack.data(), stack.size(), MADV_NOHUGEPAGE);  // Or one touch could take 2 MiB.
  free_.push_back(stack);
  ++mapped_;
  ProcessStacks::get().add(bytes);
  return true;
}

// The stacks that were given back last are the ones kept, as their pages are likeliest in cache.
void StackPool::unmap_beyond(std::size_t kept) {
  const auto last = free_.end() - static_cast<std::ptrdiff_t>(std::min(kept, free_.size()));
  for (const Stack stack : std::span(free_.begin(), last)) {
    ::munmap(stack.data() - guard_bytes_, guard_bytes_ + stack_bytes_);
    --mapped_;
    ProcessStacks::get().remove(guard_bytes_ + stack_bytes_);
  }
  free_.erase(free_.begin(), last);
}

}  // namespace copse::detail
