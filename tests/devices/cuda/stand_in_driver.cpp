// The linker takes this `open_driver` instead of the library's.

#include "runtime/support/fail.h"
#include "tests/devices/cuda/stand_in.h"

std::shared_ptr<copse::detail::cuda::Driver> copse::detail::cuda::open_driver(int ordinal,
                                                                              bool tf32) {
  if (ordinal != 0) fail("cuda", "no CUDA device has the number {}: this machine has 1", ordinal);
  return stand_in::make_driver(tf32);
}
