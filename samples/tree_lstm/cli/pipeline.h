#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include <copse/checkpoint.h>

#include "samples/tree_lstm/cli/dataset.h"
#include "samples/tree_lstm/model/model.h"

namespace tree_lstm {

/// A checkpoint's tensors whose names start with this are training state, not weights.
inline constexpr std::string_view kOptimizerPrefix = "optimizer.";

/// A model with all that turns trees into its input: what a checkpoint holds.
struct Pipeline {
  Lexicon lexicon;
  bool binarizes;  ///< Whether trees are made binary as they are read.
  bool drops_traces;
  Model model;

  /// Random weights for the words and labels of `treebank`. The cell is `suitable` unless the
  /// options name one.
  static Pipeline create(const Options& options, const Treebank& treebank, Cell suitable);
  /// Throws if the checkpoint is not a tree-LSTM's, or contradicts the options.
  static Pipeline restore(const copse::Checkpoint& checkpoint, const Options& options);
  /// Restores the file `options.checkpoint`.
  static Pipeline load(const Options& options);

  /// A checkpoint of this pipeline with the given weights.
  copse::Checkpoint checkpoint(copse::TensorMap weights) const;

  Cell cell() const { return model.architecture().cell; }
  /// `options`, changing trees as they were changed for training.
  InputOptions input(InputOptions options) const;
};

/// The trees of `options.data`, and the checkpoint's model or else one with random weights.
std::pair<Pipeline, Treebank> load_model_and_trees(const Options& options);

}  // namespace tree_lstm
