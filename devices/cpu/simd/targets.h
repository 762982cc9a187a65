#pragma once

// Which instruction sets Highway compiles for. Include it before any header of Highway's.

// Left out: sets that no current processor is limited to, those whose vectors have no fixed size,
// and extensions of AVX-512 and NEON, which the kernels do not use. Within a family of processors,
// a later set has a lower bit.
#define HWY_DISABLED_TARGETS                         \
  (HWY_SSSE3 | HWY_SSE4 | HWY_RVV | (HWY_AVX3 - 1) | \
   (HWY_NEON - (2LL << HWY_HIGHEST_TARGET_BIT_X86)))
