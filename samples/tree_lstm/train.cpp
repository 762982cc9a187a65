#include <system_error>
#include <utility>

#include <copse/word_vectors.h>

#include "samples/common/console.h"
#include "samples/common/stopwatch.h"
#include "samples/tree_lstm/commands.h"
#include "samples/tree_lstm/deferred_signals.h"
#include "samples/tree_lstm/errors.h"
#include "samples/tree_lstm/pipeline.h"
#include "samples/tree_lstm/report.h"
#include "samples/tree_lstm/trainer.h"

namespace tree_lstm {
namespace {

namespace fs = std::filesystem;
using samples::note;

fs::path latest_file(fs::path out) { return out += ".last"; }

void check_not_overwritten(const fs::path& input, const fs::path& output) {
  std::error_code missing;
  if (fs::equivalent(openable(input), output, missing)) {
    throw UsageError(fmt::format("--out would overwrite the input file {}", output.string()));
  }
}

void check_outputs(const Options& options) {
  if (options.out.empty()) return note("without --out, the model will not be saved");
  if (options.out == "-") throw UsageError("--out must name a file, not standard output");
  for (const fs::path& output : {options.out, latest_file(options.out)}) {
    for (const fs::path& input : {options.data, options.dev, options.vectors}) {
      check_not_overwritten(input, output);
    }
    copse::check_writable(output);
  }
}

/// What training starts from.
struct Start {
  Pipeline pipeline;
  TrainingState state;
  Treebank train;
  Treebank dev;
};

Treebank read_dev(const Options& options, const InputOptions& input, std::optional<Cell> cell) {
  return options.dev.empty() ? Treebank{} : read_treebank(options.dev, input, cell);
}

void load_vectors(const fs::path& file, Pipeline& pipeline) {
  const copse::Vocabulary& words = pipeline.lexicon.words;
  copse::Tensor table = pipeline.model.embeddings().value();
  const Index found = copse::read_word_vectors(openable(file), words, table);
  pipeline.model.embeddings().assign(table);
  note(fmt::format("{}: has vectors for {} of {} words", file.string(), found, words.size()));
}

Start start_afresh(const Options& options) {
  const Recipe recipe = Recipe::standard(options.method.value_or(Method::adagrad)).amended(options);
  Treebank train = read_treebank(options.data, options.input, options.cell);
  Treebank dev = read_dev(options, options.input, options.cell);
  const Cell suitable = train.is_binary() && dev.is_binary() ? Cell::binary : Cell::child_sum;
  Pipeline pipeline = Pipeline::create(options, train, suitable);
  if (!options.vectors.empty()) load_vectors(options.vectors, pipeline);
  return {std::move(pipeline), {.recipe = recipe}, std::move(train), std::move(dev)};
}

/// The file that `--resume` means: the one it names, or the `.last` file beside that.
std::pair<fs::path, copse::Checkpoint> find_resumable(const fs::path& named) {
  for (const fs::path& file : {named, latest_file(named)}) {
    if (file != named && !fs::exists(file)) break;
    copse::Checkpoint checkpoint = copse::load_checkpoint(openable(file));
    if (TrainingState::is_in(checkpoint)) return {file, std::move(checkpoint)};
  }
  fail(named.string(), "found no training state, expected the .last file of a run");
}

Start resume(const Options& options) {
  const auto found = find_resumable(options.resume);
  const std::string name = found.first.string();
  check_not_overwritten(found.first, options.out);
  Pipeline pipeline = blaming(name, [&] { return Pipeline::restore(found.second, options); });
  TrainingState state = blaming(name, [&] { return TrainingState::read_from(found.second); });
  if (options.method && options.method != state.recipe.method) {
    fail(name, "--optimizer: is {}, but the checkpoint has {}", kMethods.name_of(*options.method),
         kMethods.name_of(state.recipe.method));
  }
  state.recipe = state.recipe.amended(options);
  pipeline.binarizes = pipeline.binarizes || options.input.binarize;
  note(fmt::format("resuming {} after epoch {}", name, state.epoch));

  const InputOptions input = pipeline.input(options.input);
  Treebank train = read_treebank(options.data, input, pipeline.cell());
  Treebank dev = read_dev(options, input, pipeline.cell());
  return {std::move(pipeline), std::move(state), std::move(train), std::move(dev)};
}

void save(const fs::path& out, Pipeline& pipeline, const Trainer& trainer) {
  if (out.empty()) return;
  // This file goes first, because the other can be made again from it.
  copse::Checkpoint latest = pipeline.checkpoint(pipeline.model.parameters().state());
  trainer.state().add_to(latest);
  copse::save_checkpoint(latest_file(out), latest);
  copse::save_checkpoint(out, pipeline.checkpoint(trainer.best_weights()));
}

}  // namespace

void train(const Options& options) {
  check_outputs(options);
  auto [pipeline, state, train_trees, dev_trees] =
      options.resume.empty() ? start_afresh(options) : resume(options);
  TrainReport report{.architecture = pipeline.model.architecture(),
                     .trees = std::ssize(train_trees.trees),
                     .skipped = train_trees.skipped + dev_trees.skipped,
                     .checkpoint = options.out.string()};

  copse::ExecutorOptions settings = options.executor;
  settings.seed = state.recipe.seed;
  copse::Executor executor(settings);
  Trainer trainer(executor, pipeline.model, std::move(state),
                  pipeline.lexicon.for_training(std::move(train_trees)),
                  pipeline.lexicon.for_scoring(std::move(dev_trees)));
  note(fmt::format("training on {} trees: {}", report.trees, describe(report.architecture)));

  while (trainer.epoch() < options.epochs) {
    const samples::Stopwatch stopwatch;
    const double loss = trainer.run_epoch();
    const double speed = static_cast<double>(report.trees) / stopwatch.seconds();

    const DeferredSignals until_saved;
    report.epochs.push_back({trainer.epoch(), loss, speed, trainer.judge_epoch()});
    note(describe(report.epochs.back(), options.epochs));
    save(options.out, pipeline, trainer);
  }
  if (report.epochs.empty()) save(options.out, pipeline, trainer);
  report.best_epoch = trainer.best_epoch();
  print_report(report, options.json);
}

}  // namespace tree_lstm
