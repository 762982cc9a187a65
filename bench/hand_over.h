#pragma once

namespace bench {

/// Adds the benchmarks `hand_over`, `recruit` and `wake`: the time that two threads take to share
/// an item of no work, when the second is waiting for it, has just ended another job, and is
/// asleep.
void register_hand_overs();

}  // namespace bench
