#include "devices/cpu/processor.h"

#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace copse::detail::cpu {

bool has_avx512_bf16() { return __builtin_cpu_supports("avx512bf16"); }

bool has_fast_avx512_bf16() { return has_avx512_bf16() && __builtin_cpu_is("amd"); }

bool request_amx() {
  constexpr unsigned kFeatureLeaf = 7, kBf16AndTiles = 1U << 22U | 1U << 24U;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;  // Older headers lack their names.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(kFeatureLeaf, 0, &eax, &ebx, &ecx, &edx) != 0 &&
         (edx & kBf16AndTiles) == kBf16AndTiles &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

}  // namespace copse::detail::cpu

#else

namespace copse::detail::cpu {

bool has_avx512_bf16() { return false; }
bool has_fast_avx512_bf16() { return false; }
bool request_amx() { return false; }

}  // namespace copse::detail::cpu
#endif
