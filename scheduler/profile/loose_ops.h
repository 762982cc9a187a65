#pragma once

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/finished_round.h"

namespace copse::detail {

/// Blames the recording and planning of cheap ops that formed no cell on the reason why they did
/// not.
void examine_loose_ops(const FinishedRound& round, Casebook& cases);

}  // namespace copse::detail
