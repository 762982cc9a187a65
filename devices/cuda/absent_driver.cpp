// For a build without the CUDA toolkit.

#include "devices/cuda/driver.h"
#include "runtime/support/fail.h"

namespace copse::detail::cuda {

std::shared_ptr<Driver> open_driver(int /*ordinal*/, bool /*tf32*/) {
  fail("cuda", "no CUDA device is available: Copse was built without the CUDA toolkit");
}

}  // namespace copse::detail::cuda
