#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include <copse/communicator.h>
#include <copse/parameter_set.h>

#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

/// Sums gradients over the ranks: dense ones by all-reduce, and those of tables as rows.
///
/// Ranks must start their all-reduces in one order, before they know what the others have. So the
/// gradients that were dense last time are expected to be dense again, and each starts when it and
/// those before it are ready. A wrong guess costs time and changes no result.
class GradientExchange {
 public:
  GradientExchange(const ParameterSet& parameters, const Communicator& ranks);

  /// Calls `backward`, and sums the gradients. Returns the sum of what the ranks' calls returned.
  double around(const std::function<double()>& backward);

 private:
  struct Entry {
    std::shared_ptr<ParameterState> parameter;
    bool expected = false;  ///< Whether its gradient is expected to be dense on some rank.
    bool ready = false;     ///< Whether the backward pass has finished with its gradient.
    Buffer zeros;           ///< Takes part in the all-reduce if this rank's gradient is not dense.
  };

  class Listener;

  void note_ready(Entry& entry);
  void start_sum(Entry& entry);
  double finish(float loss);

  Communicator ranks_;
  std::vector<Entry> entries_;
  std::mutex mutex_;      // Guards `ready` and `next_`, and the transport, during a backward pass.
  std::size_t next_ = 0;  // The first entry whose all-reduce has not had its turn.
};

}  // namespace copse::detail
