#pragma once

#include <cstdint>

#include <copse/checkpoint.h>

#include "samples/tree_lstm/cli/options.h"

namespace tree_lstm {

/// The settings that, with the data and the first weights, decide every bit of a run.
struct Recipe {
  Method method = Method::adagrad;
  float learning_rate = 0;
  float momentum = 0;
  float damping = 0;
  float l2 = 1e-4F;
  float dropout = 0.5F;
  Index batch = kDefaultBatch;
  std::uint64_t seed = kDefaultSeed;

  /// The defaults for `method`.
  static Recipe standard(Method method);
  /// With the settings that the options give, but for the method, in place of its own.
  Recipe amended(const Options& options) const;
};

/// All that a run needs to go on, beside its model and data.
struct TrainingState {
  Recipe recipe;
  Index epoch = 0;  ///< How many are finished.
  /// Of the next epoch, if it was interrupted: the trees that are done, and their summed loss.
  Index trees_done = 0;
  double loss_so_far = 0;
  std::uint32_t random_step = 0;
  copse::TensorMap moments;    ///< The optimizer's.
  copse::TensorMap curvature;  ///< K-FAC's state.
  Index best_epoch = 0;
  /// Empty while they are the model's. With these, resuming needs no second file.
  copse::TensorMap best_weights;

  static bool is_in(const copse::Checkpoint& checkpoint);
  static TrainingState read_from(const copse::Checkpoint& checkpoint);
  void add_to(copse::Checkpoint& checkpoint) const;
};

}  // namespace tree_lstm
