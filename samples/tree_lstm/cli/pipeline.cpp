#include "samples/tree_lstm/cli/pipeline.h"

#include <algorithm>
#include <span>
#include <utility>

#include "samples/tree_lstm/cli/errors.h"
#include "samples/tree_lstm/cli/finite.h"
#include "samples/tree_lstm/cli/metadata.h"

namespace tree_lstm {
namespace {

constexpr Index kFormatVersion = 1;
constexpr Choices<bool, 2> kBooleans{{{{"false", false}, {"true", true}}}};

/// An axis of a weight matrix whose extent is `multiple` times a width of the model.
struct WidthAxis {
  const char* tensor;
  int axis;
  Index multiple = 1;
};

constexpr WidthAxis kEmbedAxes[] = {
    {"leaf.weight", 1}, {"input.weight", 1}, {"embedding.weight", 1}};
constexpr WidthAxis kHiddenAxes[] = {{"classifier.weight", 1}, {"leaf.weight", 0, 3},
                                     {"inner.weight", 0, 5},   {"input.weight", 0, 4},
                                     {"children.weight", 1},   {"forget.weight", 1}};

/// Infers a width of the model from its weights' shapes, by majority. If one tensor is misshapen,
/// the error from loading then names that one and not the others.
Index infer_width(const copse::TensorMap& weights, std::span<const WidthAxis> axes,
                  Index fallback) {
  std::vector<Index> widths;
  for (const auto& [name, axis, multiple] : axes) {
    const auto found = weights.find(name);
    if (found == weights.end()) continue;
    const copse::Shape& shape = found->second.shape();
    if (shape.rank() == 2 && shape.size() > 0) widths.push_back(shape[axis] / multiple);
  }
  if (widths.empty()) return fallback;
  return std::ranges::max(widths, {},
                          [&](Index width) { return std::ranges::count(widths, width); });
}

copse::TensorMap weights_in(const copse::Checkpoint& checkpoint) {
  copse::TensorMap weights;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with(kOptimizerPrefix)) continue;
    if (!is_finite(tensor)) fail(name, "found a NaN or an infinity, expected finite weights");
    weights.emplace(name, tensor);
  }
  return weights;
}

copse::Vocabulary vocabulary_in(const copse::Checkpoint& checkpoint, const std::string& key) {
  copse::Vocabulary vocabulary = copse::Vocabulary::from_json(metadata(checkpoint, key), key);
  if (vocabulary.size() == 0) fail(key, "found an empty array, expected at least one string");
  return vocabulary;
}

void check_agreement(const Architecture& saved, const Options& options) {
  const auto check = [](const char* option, auto given, auto found) {
    if (given != found) fail(option, "is {}, but the checkpoint has {}", given, found);
  };
  check("--model", kCells.name_of(options.cell.value_or(saved.cell)), kCells.name_of(saved.cell));
  check("--embed", options.embed.value_or(saved.embed), saved.embed);
  check("--hidden", options.hidden.value_or(saved.hidden), saved.hidden);
}

}  // namespace

Pipeline Pipeline::create(const Options& options, const Treebank& treebank, Cell suitable) {
  Lexicon lexicon = Lexicon::of(treebank.trees);
  const Architecture architecture{.cell = options.cell.value_or(suitable),
                                  .words = lexicon.words.size(),
                                  .labels = lexicon.labels.size(),
                                  .embed = options.embed.value_or(kDefaultEmbed),
                                  .hidden = options.hidden.value_or(kDefaultHidden)};
  return {std::move(lexicon), options.input.binarize, options.input.reader.drop_traces,
          Model(architecture, options.seed.value_or(kDefaultSeed))};
}

Pipeline Pipeline::restore(const copse::Checkpoint& checkpoint, const Options& options) {
  if (const Index version = metadata(checkpoint, "format_version", kSizes);
      version > kFormatVersion) {
    fail("format_version", "found {}, expected {}; the file needs a newer copse-tree-lstm", version,
         kFormatVersion);
  }
  Lexicon lexicon{vocabulary_in(checkpoint, "vocabulary"), vocabulary_in(checkpoint, "labels")};
  const auto flag = [&](const char* key) {
    return checkpoint.metadata.contains(key) && metadata(checkpoint, key, kBooleans);
  };
  const copse::TensorMap weights = weights_in(checkpoint);
  const Architecture architecture{.cell = metadata(checkpoint, "model", kCells),
                                  .words = lexicon.words.size(),
                                  .labels = lexicon.labels.size(),
                                  .embed = infer_width(weights, kEmbedAxes, kDefaultEmbed),
                                  .hidden = infer_width(weights, kHiddenAxes, kDefaultHidden)};
  check_agreement(architecture, options);
  Model model(architecture, 0);
  model.parameters().load(weights);
  return {std::move(lexicon), flag("binarize"), flag("drop_traces"), std::move(model)};
}

Pipeline Pipeline::load(const Options& options) {
  const copse::Checkpoint checkpoint =
      copse::load_checkpoint(input_path(options.checkpoint), kOptimizerPrefix);
  return with_error_context(options.checkpoint.string(),
                            [&] { return restore(checkpoint, options); });
}

copse::Checkpoint Pipeline::checkpoint(copse::TensorMap weights) const {
  copse::Checkpoint saved{std::move(weights),
                          {{"format_version", std::to_string(kFormatVersion)},
                           {"model", std::string(kCells.name_of(cell()))},
                           {"vocabulary", lexicon.words.to_json()},
                           {"labels", lexicon.labels.to_json()},
                           {"binarize", std::string(kBooleans.name_of(binarizes))}}};
  if (drops_traces) saved.metadata["drop_traces"] = kBooleans.name_of(true);
  return saved;
}

InputOptions Pipeline::input(InputOptions options) const {
  options.binarize = options.binarize || binarizes;
  options.reader.drop_traces = options.reader.drop_traces || drops_traces;
  return options;
}

std::pair<Pipeline, Treebank> load_model_and_trees(const Options& options) {
  if (options.checkpoint.empty()) {
    Treebank treebank = read_treebank(options.data, options.input, options.cell, options.limit);
    const Cell suitable = treebank.is_binary() ? Cell::binary : Cell::child_sum;
    Pipeline pipeline = Pipeline::create(options, treebank, suitable);
    return {std::move(pipeline), std::move(treebank)};
  }
  Pipeline pipeline = Pipeline::load(options);
  Treebank treebank =
      read_treebank(options.data, pipeline.input(options.input), pipeline.cell(), options.limit);
  return {std::move(pipeline), std::move(treebank)};
}

}  // namespace tree_lstm
