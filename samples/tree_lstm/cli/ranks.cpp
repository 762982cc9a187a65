#include "samples/tree_lstm/cli/ranks.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <thread>

#include <copse/mpi.h>

#include "samples/common/range.h"
#include "samples/tree_lstm/cli/errors.h"

namespace tree_lstm {
namespace {

/// Returns 0 if the variable is not set, or is not a number.
int integer_from_environment(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : samples::Range<int>{}.parse(text).value_or(0);
}

}  // namespace

// Starting MPI takes a good part of a second, so it is done only if a launcher's variables are set.
copse::Communicator join_ranks() {
  const int launched = std::max(integer_from_environment("OMPI_COMM_WORLD_SIZE"),
                                integer_from_environment("PMI_SIZE"));
#ifdef COPSE_MPI
  if (launched == 0 && std::getenv("PMIX_RANK") == nullptr) return {};
  copse::Communicator ranks = copse::join_mpi_job();
  if (ranks.rank() > 0) std::cerr.setstate(std::ios::badbit);
  return ranks;
#else
  if (launched > 1) fail("mpirun", "started {} ranks, but this build has no MPI", launched);
  return {};
#endif
}

int threads_per_rank() {
  const int neighbours = integer_from_environment("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (neighbours <= 1) return 0;
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()) / neighbours);
}

}  // namespace tree_lstm
