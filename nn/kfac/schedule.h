#pragma once

#include "nn/kfac/factor.h"
#include "runtime/tensors/backward_observer.h"

namespace copse::detail::kfac {

/// Throws if a number in the options is out of range.
void check_ranges(const KfacOptions& options);

Dampings dampings_at(const KfacOptions& options, Index step, UseKind kind);
Index interval_at(const KfacOptions& options, Index step);
/// Until it has `begun`, by having or awaiting inverses, it takes every chance.
bool refreshes_at(const KfacOptions& options, Index step, bool begun);

}  // namespace copse::detail::kfac
