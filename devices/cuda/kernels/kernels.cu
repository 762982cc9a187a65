// The kernels' entry points, by the names in `kKernelNames`.

#include "devices/cuda/kernels/kernel_bodies.h"

namespace copse::detail::cuda {
namespace {

extern __shared__ __align__(16) std::byte shared_memory[];

struct ThreadBlock {
  std::uint32_t index = blockIdx.x;
  std::uint32_t threads = blockDim.x;
  std::byte* shared = shared_memory;

  template <class Body>
  __device__ __forceinline__ void each(const Body& body) const {
    body(threadIdx.x);
    __syncthreads();
  }
  __device__ bool claim(std::uint32_t& flag) const { return atomicExch(&flag, 1U) == 0; }
};

}  // namespace

// How many blocks a multiprocessor should hold at once sets how many registers a thread may use.
#define COPSE_KERNEL(name, blocks)                                           \
  extern "C" __global__ void __launch_bounds__(Launch::kMostThreads, blocks) \
      name(Address description) {                                            \
    run_block<Kernel::name>(ThreadBlock{}, description);                     \
  }

COPSE_KERNEL(lean_program, 4)
COPSE_KERNEL(full_program, 2)
COPSE_KERNEL(partial_norms, 4)
COPSE_KERNEL(total_norms, 1)
COPSE_KERNEL(update, 4)
COPSE_KERNEL(round_weight, 4)
COPSE_KERNEL(copy_pieces, 4)

}  // namespace copse::detail::cuda
