#pragma once

#include <deque>

#include "nn/kfac/inversion.h"

namespace copse::detail::kfac {

/// The state that changes as K-FAC runs, and its conversion to and from the named tensors of a
/// checkpoint. docs/guides/training.md lists the names.
struct Progress {
  Weights weights;
  Index step = 0;
  std::deque<Inversion> pending;  ///< Inverses that will take effect at a later step.

  /// Saves only the inverses in use, and the layouts that are needed to read them.
  TensorMap inverses() const;
  /// Saves the whole state. Every rank must call it, since each holds only some of the averages.
  TensorMap tensors(const Communicator& ranks);

  /// These restore what the two above saved. On a mismatch they throw, and change nothing.
  void load_inverses(const TensorMap& tensors, const KfacOptions& options);
  void load(const TensorMap& tensors, const KfacOptions& options, int rank);
};

}  // namespace copse::detail::kfac
