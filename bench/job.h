#pragma once

#include <filesystem>
#include <limits>
#include <span>
#include <string>

namespace bench {

/// Adagrad's rate. It is low so that rounding differences between workers stay small over a pass.
constexpr float kLearningRate = 0.002F;

/// What a worker is to measure.
struct Job {
  std::filesystem::path trees;
  int limit = std::numeric_limits<int>::max();
  std::string workload = "binary";
  std::string mode = "infer";
  int embed = 300;
  int hidden = 150;
  int batch = 64;
  int threads = 1;

  bool trains() const { return mode == "train"; }
};

/// The extents of a model's parameters.
struct Sizes {
  int words;
  int labels;
  int embed;
  int hidden;
  std::span<const std::string> spellings;  ///< Each word's text. It outlives the model.
};

}  // namespace bench
