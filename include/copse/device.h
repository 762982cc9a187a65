#pragma once

// The options of the devices, which are chosen through `ExecutorOptions`.

namespace copse {

/// The CPU's kernels. `reference` is plain loops in double precision, for testing against.
enum class KernelSet { best, avx512, avx2, baseline, reference };

/// Of the factors of products by a weight, forward and backward. Their sums and everything else are
/// float32 either way. See docs/guides/precision.md.
enum class Precision { float32, bfloat16 };

/// For `DeviceKind::cuda`. See docs/guides/cuda.md.
struct CudaOptions {
  int ordinal = 0;  ///< Which GPU, as CUDA numbers them.
  /// Let float32 products use tensor cores, which keep 10 bits of each factor's fraction.
  bool tf32 = false;
};

}  // namespace copse
