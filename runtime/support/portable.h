#pragma once

/// Marks a function that the GPU's kernels use too.
#ifdef __CUDACC__
#define COPSE_PORTABLE __host__ __device__ __forceinline__
#else
#define COPSE_PORTABLE inline
#endif
