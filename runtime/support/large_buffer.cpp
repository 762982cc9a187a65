#include "runtime/support/large_buffer.h"

#include <new>

#include <sys/mman.h>

#include "runtime/support/buffer.h"

namespace copse::detail {

// Huge pages get a mapping of their own. Aligned within the heap, they would leave holes as large.
LargeBuffer::LargeBuffer(std::size_t bytes) {
  if (bytes < kHugePage) {
    const auto buffer = std::make_shared<Buffer>(divide_up(bytes, sizeof(float)));
    owner_ = buffer;
    data_ = buffer->data();
    return;
  }
  std::size_t mapped = bytes + kHugePage;
  data_ = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data_ == MAP_FAILED) throw std::bad_alloc();
  owner_ = {data_, [mapped](void* start) { munmap(start, mapped); }};
  std::align(kHugePage, bytes, data_, mapped);
#ifdef MADV_HUGEPAGE
  madvise(data_, bytes, MADV_HUGEPAGE);  // It is only a hint.
#endif
}

}  // namespace copse::detail
