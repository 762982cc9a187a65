// Learns to predict a measured property of molecules, and reports the error on random splits.

#include <cmath>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "samples/common/console.h"
#include "samples/common/stopwatch.h"
#include "samples/molecules/model.h"

namespace molecules {
namespace {

namespace training = copse::training;
using copse::Expr;
using samples::print;

struct Options {
  std::string data, unknown;
  Index splits = 3, epochs = 60, batch = 32, hidden = 300, depth = 3;
  float learning_rate = 0.002F;
  double dropout = 0;
  std::uint64_t seed = 0;
  int threads = 0;
  std::string precision = "float32";
};

/// A model that has been trained. It works in standard deviations from the training set's mean.
class Regressor {
 public:
  Regressor(copse::Executor& executor, const Options& options, std::uint64_t seed,
            const std::vector<Molecule>& train)
      : executor_(executor),
        options_(options),
        parameters_(seed),
        model_(parameters_, options.hidden, options.depth) {
    const auto count = static_cast<double>(train.size());
    double variance = 0;
    for (const Molecule& each : train) mean_ += each.property / count;
    for (const Molecule& each : train) variance += std::pow(each.property - mean_, 2) / count;
    if (variance > 0) deviation_ = std::sqrt(variance);
    fit(train, seed);
  }

  std::vector<double> predict(const std::vector<Molecule>& molecules) const {
    std::vector<double> predictions;
    for (const auto batch : training::batches(molecules, options_.batch)) {
      copse::Graph graph(executor_);
      std::vector<Expr> outputs;
      for (const Molecule& molecule : batch) outputs.push_back(model_(graph, molecule));
      for (const copse::Tensor& output : graph.infer(outputs)) {
        predictions.push_back(mean_ + deviation_ * output.item());
      }
    }
    return predictions;
  }

 private:
  void fit(const std::vector<Molecule>& train, std::uint64_t seed) {
    copse::Optimizer optimizer(executor_, parameters_, copse::Adam{options_.learning_rate},
                               {.clip_norm = 5});
    const Index per_epoch = std::ssize(training::batches(train, options_.batch));
    for (Index epoch = 0, step = 0; epoch < options_.epochs; ++epoch) {
      const std::vector<Index> order = training::shuffled_order(std::ssize(train), seed, epoch);
      for (const auto batch : training::batches(order, options_.batch)) {
        copse::Graph graph(executor_);
        std::vector<Expr> losses;
        for (const Index position : batch) {
          const Molecule& molecule = train[position];
          const Expr error =
              model_(graph, molecule, options_.dropout) - (molecule.property - mean_) / deviation_;
          losses.push_back(error * error);
        }
        mean(losses).backward();
        optimizer.set_rate_factor(training::warm_up(step, 2 * per_epoch) *
                                  training::cosine_decay(step, options_.epochs * per_epoch));
        optimizer.step();
        ++step;
      }
    }
  }

  copse::Executor& executor_;
  const Options& options_;
  copse::ParameterSet parameters_;
  Model model_;
  double mean_ = 0, deviation_ = 1;
};

double root_mean_square_error(std::span<const double> predictions, std::span<const Molecule> test) {
  double total = 0;
  for (std::size_t i = 0; i < test.size(); ++i) {
    total += std::pow(predictions[i] - test[i].property, 2);
  }
  return std::sqrt(total / static_cast<double>(test.size()));
}

void run(const Options& options) {
  constexpr Index kParts = 5;  // One is held out.
  const std::vector<Molecule> all = read_molecules(options.data, true);
  if (std::ssize(all) < kParts) {
    throw copse::Error(fmt::format("{}: needs at least {} molecules, but has {}", options.data,
                                   kParts, all.size()));
  }
  std::vector<Molecule> unknown;
  if (!options.unknown.empty()) unknown = read_molecules(options.unknown, false);

  copse::Executor executor({.threads = options.threads,
                            .seed = options.seed,
                            .precision = options.precision == "bfloat16"
                                             ? copse::Precision::bfloat16
                                             : copse::Precision::float32});
  const auto splits = static_cast<double>(options.splits);
  std::vector<double> averages(unknown.size());
  double mean_error = 0;
  for (Index split = 0; split < options.splits; ++split) {
    std::vector<Molecule> train, test;
    for (const Index i : training::shuffled_order(std::ssize(all), options.seed, split)) {
      (std::ssize(test) < std::ssize(all) / kParts ? test : train).push_back(all[i]);
    }
    const samples::Stopwatch stopwatch;
    const Regressor regressor(executor, options, options.seed + split, train);
    const double error = root_mean_square_error(regressor.predict(test), test);
    mean_error += error / splits;
    print(fmt::format("split {}: test RMSE {:.3f}, from {} molecules in {:.1f} s\n", split + 1,
                      error, train.size(), stopwatch.seconds()));
    const std::vector<double> predictions = regressor.predict(unknown);
    for (std::size_t i = 0; i < unknown.size(); ++i) averages[i] += predictions[i] / splits;
  }
  print(fmt::format("mean test RMSE {:.3f}\n", mean_error));
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    print(fmt::format("{:.3f}\t{}\n", averages[i], unknown[i].smiles));
  }
}

int parse_and_run(int argc, char** argv) {
  Options options;
  CLI::App app{"Trains a D-MPNN on 80% of some molecules, and tests it on the rest."};
  app.option_defaults()->always_capture_default();
  app.add_option("molecules", options.data, "JSON Lines, as from from_smiles.py")->required();
  app.add_option("--predict", options.unknown,
                 "More molecules, for which to print the models' mean");
  const auto add_count = [&](const char* name, Index& count, const char* help) {
    app.add_option(name, count, help)->check(CLI::Range(1, 1'000'000));
  };
  add_count("--splits", options.splits, "How many random splits to train a model for");
  add_count("--epochs", options.epochs, "Passes over the training set");
  add_count("--batch", options.batch, "Molecules per step");
  add_count("--hidden", options.hidden, "The width of a state");
  add_count("--depth", options.depth, "How many bonds a message travels");
  app.add_option("--learning-rate", options.learning_rate, "Adam's, at its peak");
  app.add_option("--dropout", options.dropout, "The rate")->check(CLI::Range(0.0, 1.0));
  app.add_option("--seed", options.seed, "For the splits, the weights and the order");
  app.add_option("--threads", options.threads, "The most to use, or 0 for all");
  app.add_option("--precision", options.precision, "Of the factors of products by weights")
      ->check(CLI::IsMember({"float32", "bfloat16"}));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  run(options);
  return 0;
}

}  // namespace
}  // namespace molecules

int main(int argc, char** argv) try {
  return molecules::parse_and_run(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "copse-molecules: " << error.what() << '\n';
  return 1;
}
