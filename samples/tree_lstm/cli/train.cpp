#include <csignal>
#include <numeric>
#include <system_error>
#include <utility>

#include <copse/word_vectors.h>

#include "samples/common/console.h"
#include "samples/common/stopwatch.h"
#include "samples/tree_lstm/cli/commands.h"
#include "samples/tree_lstm/cli/deferred_signals.h"
#include "samples/tree_lstm/cli/errors.h"
#include "samples/tree_lstm/cli/finite.h"
#include "samples/tree_lstm/cli/pipeline.h"
#include "samples/tree_lstm/cli/ranks.h"
#include "samples/tree_lstm/cli/report.h"
#include "samples/tree_lstm/cli/trainer.h"

namespace tree_lstm {
namespace {

namespace fs = std::filesystem;
using samples::note;

fs::path latest_file(fs::path out) { return out += ".last"; }

void check_not_overwritten(const fs::path& input, const fs::path& output) {
  std::error_code missing;
  if (fs::equivalent(input_path(input), output, missing)) {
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
struct InitialState {
  Pipeline pipeline;
  TrainingState state;
  Treebank train;
  Treebank dev;
};

Treebank read_dev(const Options& options, const InputOptions& input, std::optional<Cell> cell) {
  return options.dev.empty() ? Treebank{} : read_treebank(options.dev, input, cell);
}

void load_vectors(const Options& options, Pipeline& pipeline) {
  copse::Vocabulary& words = pipeline.lexicon.words;
  const Index trained = words.size();
  copse::TensorMap weights = pipeline.model.parameters().state();
  const Index found = copse::extend_with_word_vectors(
      input_path(options.vectors), words, weights.at(pipeline.model.embeddings().name()),
      options.extra_words);
  Architecture architecture = pipeline.model.architecture();
  architecture.words = words.size();
  pipeline.model = Model(architecture, 0);
  pipeline.model.parameters().load(weights);
  note(fmt::format("{}: has vectors for {} of {} words, and adds {} more (--extra-words)",
                   options.vectors.string(), found, trained, words.size() - trained));
}

InitialState start_afresh(const Options& options) {
  const Hyperparameters config =
      Hyperparameters::defaults(options.method.value_or(Method::adagrad)).with_overrides(options);
  Treebank train = read_treebank(options.data, options.input, options.cell);
  Treebank dev = read_dev(options, options.input, options.cell);
  const Cell suitable = train.is_binary() && dev.is_binary() ? Cell::binary : Cell::child_sum;
  Pipeline pipeline = Pipeline::create(options, train, suitable);
  if (!options.vectors.empty()) load_vectors(options, pipeline);
  return {std::move(pipeline), {.config = config}, std::move(train), std::move(dev)};
}

/// The file that `--resume` means: the one it names, or the `.last` file beside that.
std::pair<fs::path, copse::Checkpoint> find_resumable(const fs::path& named) {
  for (const fs::path& file : {named, latest_file(named)}) {
    if (file != named && !fs::exists(file)) break;
    copse::Checkpoint checkpoint = copse::load_checkpoint(input_path(file));
    if (TrainingState::is_in(checkpoint)) return {file, std::move(checkpoint)};
  }
  fail(named.string(), "found no training state, expected the .last file of a run");
}

InitialState resume(const Options& options) {
  const auto found = find_resumable(options.resume);
  const std::string name = found.first.string();
  check_not_overwritten(found.first, options.out);
  Pipeline pipeline =
      with_error_context(name, [&] { return Pipeline::restore(found.second, options); });
  TrainingState state =
      with_error_context(name, [&] { return TrainingState::read_from(found.second); });
  if (options.method && options.method != state.config.method) {
    fail(name, "--optimizer: is {}, but the checkpoint has {}", kMethods.name_of(*options.method),
         kMethods.name_of(state.config.method));
  }
  state.config = state.config.with_overrides(options);
  pipeline.binarizes = pipeline.binarizes || options.input.binarize;
  pipeline.drops_traces = pipeline.drops_traces || options.input.reader.drop_traces;
  note(state.trees_done == 0 ? fmt::format("resuming {} after epoch {}", name, state.epoch)
                             : fmt::format("resuming {} after {} trees of epoch {}", name,
                                           state.trees_done, state.epoch + 1));

  const InputOptions input = pipeline.input(options.input);
  Treebank train = read_treebank(options.data, input, pipeline.cell());
  Treebank dev = read_dev(options, input, pipeline.cell());
  return {std::move(pipeline), std::move(state), std::move(train), std::move(dev)};
}

copse::TensorMap in_out_dtype(copse::TensorMap weights, const Options& options) {
  if (options.out_dtype == copse::DType::float32) return weights;
  for (auto& [name, weight] : weights) {
    weight = weight.to(options.out_dtype);
    if (is_finite(weight)) continue;
    fail("--out-dtype", "'{}' is too large for {}; choose another, and --resume {}", name,
         to_string(options.out_dtype), latest_file(options.out).string());
  }
  return weights;
}

/// Saves the latest state and the best weights. Rank 0 writes, and the others wait for it.
void save(const Options& options, const Pipeline& pipeline, const Trainer& trainer,
          const copse::Communicator& ranks) {
  const fs::path& out = options.out;
  if (out.empty()) return;
  const TrainingState state = trainer.state();
  if (ranks.rank() == 0) {
    // The .last file goes first: if the run dies in between, resuming rebuilds the other from it.
    copse::Checkpoint latest = pipeline.checkpoint(pipeline.model.parameters().state());
    state.add_to(latest);
    copse::save_checkpoint(latest_file(out), latest);
    const bool has_best = state.epoch > 0 || state.trees_done == 0;
    if (has_best) {
      copse::save_checkpoint(out,
                             pipeline.checkpoint(in_out_dtype(trainer.best_weights(), options)));
    }
  }
  ranks.sum({});  // An empty sum is a barrier.
}

void check_readable_by_all(const Options& options, const copse::Communicator& ranks) {
  for (const fs::path& input : {options.data, options.dev, options.vectors, options.resume}) {
    if (input == "-" && ranks.size() > 1) {
      throw UsageError("only one rank gets standard input; name a file");
    }
  }
}

/// A hash of the trees and the settings, cut to 52 bits so that ranks can send it as a double.
double fingerprint(const Options& options, const InitialState& start) {
  std::size_t hash = options.epochs;
  const auto add = [&](const std::string& text) {
    hash = 31 * hash + std::hash<std::string>()(text);
  };
  copse::Checkpoint settings;
  start.state.add_to(settings);
  for (const auto& [key, value] : settings.metadata) add(value);
  add(options.out.empty() ? "unsaved" : "saved");
  for (const Treebank* treebank : {&start.train, &start.dev}) {
    for (const copse::Tree& tree : treebank->trees) {
      for (Index node = 0; node < tree.size(); ++node) {
        add(tree[node].word);
        add(tree[node].label);
        hash += tree.children(node).size();
      }
    }
  }
  return static_cast<double>(hash % (std::size_t{1} << 52U));
}

/// Throws unless this rank has rank 0's trees and settings. Ranks that differ would train nonsense,
/// or fall out of step and wait for each other for ever.
void check_same_run(const Options& options, const InitialState& start,
                    const copse::Communicator& ranks) {
  if (ranks.size() == 1) return;
  const double own = fingerprint(options, start);
  double first = ranks.rank() == 0 ? own : 0;
  ranks.sum({&first, 1});
  if (own != first) {
    throw copse::Error("its trees, options or checkpoint differ from those of rank 0");
  }
}

void train_on(const copse::Communicator& ranks, const Options& options) {
  check_readable_by_all(options, ranks);
  if (ranks.rank() == 0) check_outputs(options);
  InitialState start = options.resume.empty() ? start_afresh(options) : resume(options);
  check_same_run(options, start, ranks);
  Pipeline& pipeline = start.pipeline;
  TrainReport report{.architecture = pipeline.model.architecture(),
                     .trees = std::ssize(start.train.trees),
                     .skipped = start.train.skipped + start.dev.skipped,
                     .trees_per_rank = std::vector<Index>(ranks.size()),
                     .checkpoint = options.out.string()};

  copse::ExecutorOptions settings = options.executor;
  settings.seed = start.state.config.seed;
  if (settings.threads == 0) settings.threads = threads_per_rank();
  copse::Executor executor(settings);
  Trainer trainer(executor, ranks, pipeline.model, std::move(start.state),
                  examples_for_training(pipeline.lexicon, std::move(start.train)),
                  examples_for_scoring(pipeline.lexicon, std::move(start.dev)));

  const DeferredSignals until_saved;
  note(fmt::format("training on {} trees: {}", report.trees, describe(report.architecture)));
  while (trainer.epoch() < options.epochs) {
    const samples::Stopwatch stopwatch;
    const auto [loss, trees_per_rank, bytes_per_step] = trainer.run_epoch(DeferredSignals::pending);
    if (!loss) {
      save(options, pipeline, trainer, ranks);
      if (!options.out.empty()) {
        note(fmt::format("stopped; go on with --resume {}", latest_file(options.out).string()));
      }
      // On the rank that got the signal, `until_saved` raises it again as this unwinds.
      throw copse::Error("stopped by a signal");
    }
    const double speed =
        std::accumulate(trees_per_rank.begin(), trees_per_rank.end(), 0.0) / stopwatch.seconds();
    report.epochs.push_back({trainer.epoch(), *loss, speed, trainer.validate_epoch()});
    report.trees_per_rank = trees_per_rank;
    report.bytes_per_step = bytes_per_step;
    note(describe(report.epochs.back(), options.epochs));
    save(options, pipeline, trainer, ranks);
  }
  if (report.epochs.empty()) save(options, pipeline, trainer, ranks);
  report.best_epoch = trainer.best_epoch();
  if (ranks.rank() == 0) print_report(report, options.json);
}

}  // namespace

void train(const Options& options) {
  std::signal(SIGPIPE, SIG_IGN);  // A log that nobody reads any more is no reason to lose the run.
  const copse::Communicator ranks = join_ranks();
  if (ranks.size() == 1) return train_on(ranks, options);
  with_error_context(fmt::format("rank {}", ranks.rank()), [&] { train_on(ranks, options); });
}

}  // namespace tree_lstm
