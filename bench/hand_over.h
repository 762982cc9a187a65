#pragma once

namespace bench {

/// Adds the benchmarks `hand_over` and `wake`: the time that two threads take to share an item of
/// no work, when the second is waiting and when it is asleep.
void register_hand_overs();

}  // namespace bench
