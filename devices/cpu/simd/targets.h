#pragma once

// Which instruction sets Highway compiles for. Include it before any header of Highway's.

// Left out: sets that no current processor is limited to, and those whose vectors have no fixed
// size.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
