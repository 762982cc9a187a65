#pragma once

#include <optional>
#include <vector>

#include <copse/communicator.h>
#include <copse/executor.h>

#include "samples/tree_lstm/model/model.h"

namespace tree_lstm {

/// Counts right predictions. Integers keep the accuracy independent of how trees were batched.
struct Tally {
  Index right = 0;
  Index total = 0;

  void add(bool is_right) {
    right += is_right ? 1 : 0;
    ++total;
  }
  /// Empty if no prediction was counted.
  std::optional<double> accuracy() const {
    if (total == 0) return std::nullopt;
    return static_cast<double>(right) / static_cast<double>(total);
  }
};

/// A model's accuracy on some trees. Only labelled nodes count.
struct Score {
  Tally roots;
  Tally nodes;
  Index unknown_labels = 0;  ///< Nodes with a label that the model lacks, which count as wrong.
};

/// Scores the model on the examples. The ranks share out the batches, and each gets the total.
Score evaluate(copse::Executor& executor, const Model& model, const std::vector<Example>& examples,
               Index batch_size, const copse::Communicator& ranks = {});

}  // namespace tree_lstm
