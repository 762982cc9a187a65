#pragma once

#include <cstdint>

namespace bench {

/// The heap use of all threads. Linking heap.cpp replaces `operator new` in order to count it.
struct HeapUse {
  std::int64_t allocations;  ///< Since the program started.
  std::int64_t bytes;        ///< Not yet freed.
};

HeapUse heap_use();

/// Makes the program's allocation with this number, counted from 1, throw `std::bad_alloc`.
void fail_allocation(std::int64_t number);

}  // namespace bench
