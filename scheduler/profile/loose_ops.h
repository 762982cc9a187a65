#pragma once

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// Blames the recording and planning of cheap ops that formed no cell on the reason why they did
/// not. `weight` is how many such rounds it stands for.
void examine_loose_ops(const FinishedRound& round, double weight, Casebook& cases);

}  // namespace copse::detail
