#include "bench/heap.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

#include <malloc.h>

namespace {

std::atomic<std::int64_t> allocations;
std::atomic<std::int64_t> bytes;
std::atomic<std::int64_t> failing;

std::int64_t size_of(void* memory) { return static_cast<std::int64_t>(malloc_usable_size(memory)); }

void* counted(void* memory) {
  if (allocations.fetch_add(1, std::memory_order_relaxed) + 1 == failing || memory == nullptr) {
    std::free(memory);
    throw std::bad_alloc();
  }
  bytes.fetch_add(size_of(memory), std::memory_order_relaxed);
  return memory;
}

void release(void* memory) {
  bytes.fetch_sub(size_of(memory), std::memory_order_relaxed);
  std::free(memory);
}

}  // namespace

bench::HeapUse bench::heap_use() { return {allocations.load(), bytes.load()}; }

void bench::fail_allocation(std::int64_t number) { failing = number; }

// The other forms of `new` and `delete` need no replacement. The standard library's call these, and
// a sanitizer's allocate and free only among themselves.
void* operator new(std::size_t size) {
  return counted(std::malloc(std::max<std::size_t>(size, 1)));
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  const auto unit = static_cast<std::size_t>(alignment);
  return counted(std::aligned_alloc(unit, (size / unit + 1) * unit));
}

void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }
