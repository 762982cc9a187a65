#pragma once

#include <cstdint>

#include <copse/checkpoint.h>

#include "samples/tree_lstm/cli/options.h"

namespace tree_lstm {

/// The settings that, with the data and the first weights, decide every bit of a run.
struct Hyperparameters {
  Method method = Method::adagrad;
  float learning_rate = 0;
  float momentum = 0;
  float damping = 0;
  float l2 = 1e-4F;
  float dropout = 0.5F;
  Index batch = kDefaultBatch;
  std::uint64_t seed = kDefaultSeed;

  /// The defaults for `method`.
  static Hyperparameters defaults(Method method);
  /// A copy in which the settings given on the command line replace these. The method stays.
  Hyperparameters with_overrides(const Options& options) const;
};

/// All that a run needs to be resumed, apart from its model and data.
struct TrainingState {
  Hyperparameters config;
  Index epoch = 0;  ///< The number of finished epochs.
  /// If an epoch was interrupted: how many of its trees are done, and their summed loss.
  Index trees_done = 0;
  double loss_so_far = 0;
  std::uint32_t random_step = 0;
  copse::TensorMap moments;    ///< The optimizer's state.
  copse::TensorMap curvature;  ///< K-FAC's state.
  Index best_epoch = 0;
  /// The best epoch's weights, kept here so that resuming needs only one file. Empty while they
  /// equal the model's current weights.
  copse::TensorMap best_weights;

  static bool is_in(const copse::Checkpoint& checkpoint);
  static TrainingState read_from(const copse::Checkpoint& checkpoint);
  void add_to(copse::Checkpoint& checkpoint) const;
};

}  // namespace tree_lstm
