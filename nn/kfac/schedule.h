#pragma once

#include "nn/kfac/factor.h"
#include "runtime/tensors/backward_observer.h"

namespace copse::detail::kfac {

/// Throws if a number in the options is out of range.
void check_ranges(const KfacOptions& options);

/// The dampings at a step, as they decay from their first values towards their last.
Dampings dampings_at(const KfacOptions& options, Index step, UseKind kind);
/// The number of steps between refreshes, which moves linearly from the first interval to the last.
Index interval_at(const KfacOptions& options, Index step);
/// Whether the factors are refreshed at this step. `begun` says that some inverses exist or are
/// being computed. Until then `interval_at` is ignored, so that preconditioning starts as soon as
/// it can.
bool refreshes_at(const KfacOptions& options, Index step, bool begun);

}  // namespace copse::detail::kfac
