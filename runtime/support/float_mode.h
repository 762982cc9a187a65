#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace copse::detail {

/// While it lives, this thread rounds to nearest and traps on nothing; on x86-64 it also flushes
/// subnormal numbers, which are slow. So results do not depend on which thread computed them, and
/// the caller gets its own mode and flags back.
class KernelFloatMode {
 public:
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

#if defined(__x86_64__)
  KernelFloatMode() { _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kSubnormalsAreZero); }
  ~KernelFloatMode() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kSubnormalsAreZero = 0x40;
  unsigned saved_ = _mm_getcsr();
#else
  KernelFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~KernelFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace copse::detail
