#pragma once

#include <copse/communicator.h>

namespace tree_lstm {

/// The MPI job if a launcher started this process, and otherwise this process alone. All ranks but
/// the first are silenced until `std::cerr` is cleared.
copse::Communicator join_ranks();

/// How many threads a rank may use without crowding the others on its machine; 0 for no limit.
int threads_per_rank();

}  // namespace tree_lstm
