#pragma once

// The cores that a worker runs on. A program links either real_cores.cpp or simulated_cores.cpp.

#include <CLI/CLI.hpp>

namespace bench {

/// Adds the options that describe the cores, if they have any.
void add_core_options(CLI::App& app);
/// How much less time has passed on them than on the clock, since the program began.
double seconds_saved_by_cores();

}  // namespace bench
