#include "bench/cores.h"

void bench::add_core_options(CLI::App& /*app*/) {}

double bench::seconds_saved_by_cores() { return 0; }
