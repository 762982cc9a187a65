#pragma once

// For each cure that a profile can suggest, a model before and after it. The tests compare their
// counts, and `./dev bench cures` their times.

#include <functional>
#include <span>
#include <string_view>

#include <copse/executor.h>

namespace bench {

/// One way to write a model. It keeps its weights and its data.
struct Writing {
  copse::ExecutorOptions options;
  std::function<void(copse::Executor&)> run;  ///< Give it the same executor each time.
};

struct CureTrial {
  std::string_view name;
  copse::Finding::Cause cause;  ///< What the profile should find before the cure.
  Writing (*write)(bool cured);
};

std::span<const CureTrial> cure_trials();

/// Runs a model with a new profile, and returns that.
copse::Profile profile_run(copse::Executor& executor, const Writing& writing);

}  // namespace bench
