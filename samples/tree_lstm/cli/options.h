#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include <copse/executor.h>
#include <copse/tree_reader.h>

#include "samples/common/range.h"
#include "samples/tree_lstm/cli/choices.h"
#include "samples/tree_lstm/model/model.h"

namespace tree_lstm {

enum class Method { adagrad, sgd, adam, kfac };
enum class Mode { infer, train };

// The valid values of settings, for parsing both the command line and a checkpoint's metadata.
inline constexpr Choices<Cell, 2> kCells{
    {{{"binary", Cell::binary}, {"child-sum", Cell::child_sum}}}};
inline constexpr Choices<Method, 4> kMethods{{{{"adagrad", Method::adagrad},
                                               {"sgd", Method::sgd},
                                               {"adam", Method::adam},
                                               {"kfac", Method::kfac}}}};
inline constexpr Choices<copse::Policy, 4> kPolicies{{{{"auto", copse::Policy::automatic},
                                                       {"depth", copse::Policy::depth},
                                                       {"agenda", copse::Policy::agenda},
                                                       {"none", copse::Policy::none}}}};
inline constexpr samples::Range<Index> kCounts{.least = 0};
inline constexpr samples::Range<Index> kSizes{.least = 1};
inline constexpr samples::Range<std::uint64_t> kSeeds;
inline constexpr samples::Range<float> kRates;
inline constexpr samples::Range<float> kFractions{.limit = 1};

inline constexpr Index kDefaultEmbed = 300;
inline constexpr Index kDefaultHidden = 150;
inline constexpr Index kDefaultBatch = 25;
inline constexpr std::uint64_t kDefaultSeed = 1;

struct InputOptions {
  copse::ReadOptions reader;
  bool skip_invalid = false;
  bool binarize = false;
};

/// The command line. A setting that a checkpoint can supply is empty unless it was given.
struct Options {
  std::filesystem::path data;  ///< For `train`, the training trees.
  std::filesystem::path checkpoint;
  InputOptions input;
  copse::ExecutorOptions executor;
  std::optional<Index> batch;
  bool json = false;

  // train and profile
  std::optional<Cell> cell;
  std::optional<Index> embed;
  std::optional<Index> hidden;
  std::optional<std::uint64_t> seed;

  // train
  std::filesystem::path dev;
  std::filesystem::path out;
  copse::DType out_dtype = copse::DType::float32;
  std::filesystem::path vectors;
  Index extra_words = 0;  ///< How many words of `vectors` to keep beside the training words.
  std::filesystem::path resume;
  Index epochs = 10;
  std::optional<Method> method;
  std::optional<float> learning_rate;
  std::optional<float> momentum;
  std::optional<float> damping;
  std::optional<float> l2;
  std::optional<float> dropout;

  // predict
  bool nodes = false;
  bool states = false;
  bool locations = false;

  // profile
  Mode mode = Mode::infer;
  Index limit = kSizes.limit;
  Index repeat = 3;
  bool compare = false, parallel = false;
  std::filesystem::path html, trace, dot, before;
};

/// The path to open for an input file. The name `-` means standard input.
inline std::filesystem::path input_path(const std::filesystem::path& file) {
  return file == "-" ? "/dev/stdin" : file;
}

}  // namespace tree_lstm
