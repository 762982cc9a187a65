#include "samples/tree_lstm/cli/command_line.h"

#include <sstream>
#include <string>

#include <CLI/CLI.hpp>

#include <copse/version.h>

#include "samples/common/console.h"
#include "samples/tree_lstm/cli/commands.h"
#include "samples/tree_lstm/cli/errors.h"

namespace tree_lstm {
namespace {

using copse::DeviceKind;
using copse::DType;
using copse::Precision;
using copse::TreeFormat;

constexpr Choices<std::optional<Cell>, 3> kCellsOrAuto{
    {{{"auto", std::nullopt}, kCells.entries[0], kCells.entries[1]}}};
constexpr Choices<Mode, 2> kModes{{{{"infer", Mode::infer}, {"train", Mode::train}}}};
constexpr Choices<DeviceKind, 2> kDevices{{{{"cpu", DeviceKind::cpu}, {"cuda", DeviceKind::cuda}}}};
constexpr Choices<Precision, 2> kPrecisions{
    {{{"float32", Precision::float32}, {"bfloat16", Precision::bfloat16}}}};
constexpr Choices<DType, 3> kSavedTypes{
    {{{"float32", DType::float32}, {"bfloat16", DType::bfloat16}, {"float16", DType::float16}}}};
constexpr Choices<TreeFormat, 4> kFormats{{{{"auto", TreeFormat::automatic},
                                            {"brackets", TreeFormat::brackets},
                                            {"conllu", TreeFormat::conllu},
                                            {"jsonl", TreeFormat::jsonl}}}};
constexpr samples::Range<int> kThreads{.least = 0};

/// Parses a file name. It refuses an empty one, as from an unset shell variable, which would
/// otherwise pass for an absent option.
struct Paths {
  static std::optional<std::filesystem::path> parse(const std::string& text) {
    if (text.empty()) return std::nullopt;
    return text;
  }
  static std::string error_message(std::string_view) {
    return "found nothing, expected a file name";
  }
};
constexpr Paths kPaths;

/// Parses JSON keys, with commas between them.
struct KeyLists {
  static std::optional<std::vector<std::string>> parse(const std::string& text) {
    std::vector<std::string> keys;
    std::istringstream list(text + ',');
    for (std::string key; std::getline(list >> std::ws, key, ',');) {
      if (keys.emplace_back(key).empty()) return std::nullopt;
    }
    return keys;
  }
  static std::string error_message(std::string_view text) {
    return fmt::format("found '{}', expected keys with commas between them", text);
  }
};
constexpr KeyLists kKeys;

/// Parses a count, or `all` for no limit.
struct Limits {
  static std::optional<Index> parse(const std::string& text) {
    return text == "all" ? kCounts.limit : kCounts.parse(text);
  }
  static std::string error_message(std::string_view text) {
    return kCounts.error_message(text) + ", or 'all'";
  }
};
constexpr Limits kLimits;

std::string placeholder(const Paths&) { return "FILE"; }
std::string placeholder(const KeyLists&) { return "KEY,..."; }
std::string placeholder(const Limits&) { return "N|all"; }
template <class Number>
std::string placeholder(const samples::Range<Number>&) {
  return std::is_integral_v<Number> ? "N" : "X";
}
template <class Value, std::size_t Count>
std::string placeholder(const Choices<Value, Count>& choices) {
  return choices.names();
}

/// Adds an option that stores one of the `allowed` values in `target`.
template <class Target, class Allowed>
CLI::Option* add(CLI::App& command, const std::string& name, Target& target, const Allowed& allowed,
                 const std::string& help) {
  const auto store = [name, &target, allowed](const CLI::results_t& texts) {
    const auto value = allowed.parse(texts.back());
    if (!value) throw CLI::ValidationError(name, allowed.error_message(texts.back()));
    target = *value;
    return true;
  };
  return command.add_option(name, store, help)->type_name(placeholder(allowed));
}

void add_input_options(CLI::App& command, Options& options) {
  copse::ReadOptions& reader = options.input.reader;
  add(command, "--format", reader.format, kFormats, "Format of the trees (by content)");
  add(command, "--word-key", reader.json_keys.word, kKeys, "JSON keys for the word (word)");
  add(command, "--label-key", reader.json_keys.label, kKeys, "JSON keys for the label (label)");
  add(command, "--children-key", reader.json_keys.children, kKeys,
      "JSON keys for the children, or * for any (children)");
  command.add_flag("--join-roots", reader.join_roots, "Put later CoNLL roots under the first");
  command.add_flag("--drop-traces", reader.drop_traces, "Leave out -NONE- leaves in brackets");
  command.add_flag("--binarize", options.input.binarize, "Make each tree binary as it is read");
  command.add_flag("--skip-invalid", options.input.skip_invalid, "Skip and report bad trees");
  command.add_flag("--json", options.json, "Print the result as JSON");
}

void add_run_options(CLI::App& command, Options& options) {
  copse::ExecutorOptions& executor = options.executor;
  add(command, "--batch", options.batch, kSizes, "Trees per batch (25)");
  add(command, "--threads", executor.threads, kThreads, "Most threads to use (every usable core)");
  add(command, "--device", executor.device, kDevices, "Where to compute (cpu)");
  add(command, "--precision", executor.precision, kPrecisions,
      "Of the factors of products by weights (float32)");
  command.add_flag("--tf32", executor.cuda.tf32, "Let products on a GPU round their factors");
  add(command, "--policy", executor.policy, kPolicies, "Which operations run together (auto)");
  command.add_flag_callback(
      "--no-fusion", [&] { executor.fusion = false; }, "Run each operation as its own kernel");
  command.add_flag_callback(
      "--no-dedup", [&] { executor.dedup = false; }, "Run identical operations again");
}

void add_model_options(CLI::App& command, Options& options) {
  add(command, "--model", options.cell, kCellsOrAuto, "The cell (binary if every tree is)");
  add(command, "--embed", options.embed, kSizes, "Width of the word embeddings (300)");
  add(command, "--hidden", options.hidden, kSizes, "Width of the hidden states (150)");
  add(command, "--seed", options.seed, kSeeds, "Seed of all random choices (1)");
}

void add_checkpoint_and_data(CLI::App& command, Options& options) {
  add(command, "--checkpoint", options.checkpoint, kPaths, "A trained model")->required();
  add(command, "--data", options.data, kPaths, "The trees")->required();
}

void define_train(CLI::App& command, Options& options) {
  add(command, "--train", options.data, kPaths, "Labelled trees to learn from")->required();
  add(command, "--dev", options.dev, kPaths, "Labelled trees to score after each epoch");
  CLI::Option* out = add(command, "--out", options.out, kPaths,
                         "Save the best epoch here, the latest in FILE.last");
  add(command, "--out-dtype", options.out_dtype, kSavedTypes,
      "Of the best epoch's weights; FILE.last stays exact (float32)")
      ->needs(out);
  add(command, "--epochs", options.epochs, kCounts, "Epochs in total, resumed ones included (10)");
  add(command, "--optimizer", options.method, kMethods, "The update rule (adagrad)");
  add(command, "--learning-rate", options.learning_rate, kRates,
      "Step size (adagrad 0.05, sgd 0.01, adam 0.001, kfac 0.3)");
  add(command, "--momentum", options.momentum, kFractions, "Momentum of sgd or kfac (0)");
  add(command, "--damping", options.damping, kRates, "Damping of kfac (0.07)");
  add(command, "--l2", options.l2, kRates, "L2 penalty on all but the embeddings (0.0001)");
  add(command, "--dropout", options.dropout, kFractions, "Dropout before the classifier (0.5)");
  CLI::Option* vectors = add(command, "--vectors", options.vectors, kPaths,
                             "First embeddings, as GloVe or word2vec text");
  add(command, "--extra-words", options.extra_words, kLimits,
      "Words of --vectors to keep beside the training words (0)")
      ->needs(vectors);
  add(command, "--resume", options.resume, kPaths, "Continue the run that wrote this .last file");
  add_model_options(command, options);
  add_run_options(command, options);
}

void define_eval(CLI::App& command, Options& options) {
  add_checkpoint_and_data(command, options);
  add_run_options(command, options);
}

void define_predict(CLI::App& command, Options& options) {
  add_checkpoint_and_data(command, options);
  command.add_flag("--nodes", options.nodes, "Add every node's label");
  command.add_flag("--states", options.states, "Add every node's hidden vector");
  command.add_flag("--locations", options.locations, "Add the file and line of the tree");
  add_run_options(command, options);
}

void define_profile(CLI::App& command, Options& options) {
  add(command, "--data", options.data, kPaths, "Labelled trees")->required();
  add(command, "--checkpoint", options.checkpoint, kPaths, "A trained model (random weights)");
  add(command, "--mode", options.mode, kModes, "What to time (infer)");
  add(command, "--limit", options.limit, kSizes, "Take only the first N trees");
  add(command, "--repeat", options.repeat, kSizes, "Timed passes, of which the median counts (3)");
  add(command, "--html", options.html, kPaths, "Write a report to look at");
  add(command, "--trace", options.trace, kPaths, "Write a timeline for Perfetto");
  add(command, "--dot", options.dot, kPaths, "Write the graph before and after, for Graphviz");
  add(command, "--before", options.before, kPaths, "Compare with what an earlier --json printed");
  command.add_flag("--parallel", options.parallel, "Record each batch on all threads, in groups");
  command.add_flag("--compare", options.compare, "Also time every policy at several batch sizes");
  add_model_options(command, options);
  add_run_options(command, options);
}

void define_inspect(CLI::App& command, Options& options) {
  add(command, "file", options.data, kPaths, "The trees")->required();
}

struct Command {
  const char* name;
  const char* summary;
  void (*define)(CLI::App&, Options&);
  void (*run)(const Options&);
};

constexpr Command kCommands[] = {
    {"train", "Train a model on labelled trees", define_train, train},
    {"eval", "Measure a model's accuracy", define_eval, eval},
    {"predict", "Label trees, one line of JSON each", define_predict, predict},
    {"profile", "Measure speed and batching", define_profile, profile},
    {"inspect", "Check a file of trees and count what it holds", define_inspect, inspect},
};

void check_standard_input(const Options& options) {
  const std::array inputs{options.data, options.dev, options.checkpoint, options.vectors,
                          options.resume};
  if (std::ranges::count(inputs, std::filesystem::path("-")) > 1) {
    throw UsageError("only one file can be '-', standard input");
  }
}

}  // namespace

void run_command_line(int argc, const char* const* argv) {
  Options options;
  CLI::App app("Trains and runs tree-LSTMs with dynamic batching.", "copse-tree-lstm");
  app.set_version_flag("--version", fmt::format("copse-tree-lstm {}.{}.{}", COPSE_VERSION_MAJOR,
                                                COPSE_VERSION_MINOR, COPSE_VERSION_PATCH));
  app.footer("Defaults are in brackets. A file named - is standard input.");
  app.require_subcommand(0, 1);  // With a minimum, a mistyped command would go unnamed.
  app.option_defaults()->take_last();
  for (const Command& command : kCommands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    command.define(parser, options);
    add_input_options(parser, options);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    app.exit(request, help);
    return samples::print(help.str());
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  check_standard_input(options);
  for (const Command& command : kCommands) {
    if (app.got_subcommand(command.name)) return command.run(options);
  }
  throw UsageError("expected a command: train, eval, predict, profile or inspect");
}

}  // namespace tree_lstm
