#pragma once

#include <copse/executor.h>

#include "runtime/ir/plan.h"

namespace copse::detail {

/// Tells the user's `on_step`, if there is one.
inline void notify(const ExecutorOptions& options, const Code& code, const Plan& plan, StepId id,
                   bool finished) {
  if (!options.on_step) return;
  const Step& step = plan.steps[id];
  options.on_step({id, info(code[plan.leader(step)].op).name, step.rows, finished});
}

}  // namespace copse::detail
