// Teaches a tree-LSTM to evaluate nested max and min, then shows what batching gains.

#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include <copse/copse.h>

#include "samples/common/console.h"
#include "samples/common/program.h"
#include "samples/common/progress_bar.h"
#include "samples/common/stopwatch.h"
#include "samples/demo/expressions.h"

namespace demo {
namespace {

using copse::Expr;
using copse::Index;
using samples::print;

constexpr Index kEmbed = 32;
constexpr Index kHidden = 96;
constexpr int kBatch = 32;
constexpr int kRounds = 9;
constexpr int kTrainingTrees = 64000;
constexpr int kHeldOutTrees = 1000;
constexpr float kLearningRate = 0.01F;

/// A child-sum tree-LSTM that names the value of an expression. It is written for one expression.
class Model {
 public:
  const copse::ParameterSet& parameters() const { return parameters_; }

  /// With `losses`, also appends the loss on the value of every part of the expression.
  Expr logits(copse::Graph& graph, const Expression& expression,
              std::vector<Expr>* losses = nullptr) const {
    const auto combine = [&](const Expression& node, std::span<copse::LstmState> arguments) {
      const copse::LstmState state = cell_(embedding_(graph, node.symbol), arguments);
      if (losses != nullptr) losses->push_back(cross_entropy(classifier_(state.h), node.value));
      return state;
    };
    return classifier_(
        copse::fold<copse::LstmState>(expression, &Expression::arguments, combine).h);
  }

 private:
  copse::ParameterSet parameters_;
  copse::Embedding embedding_{parameters_, "embedding", kSymbols, kEmbed, copse::init::normal(1)};
  copse::ChildSumTreeLstm cell_{parameters_, kEmbed, kHidden};
  copse::Linear classifier_{parameters_, "classifier", kHidden, kDigits};
};

std::vector<Index> predict(copse::Executor& executor, const Model& model,
                           const std::vector<Expression>& expressions) {
  std::vector<Index> answers;
  for (const auto batch : copse::training::batches(expressions, kBatch)) {
    copse::Graph graph(executor);
    std::vector<Expr> logits;
    for (const Expression& expression : batch) logits.push_back(model.logits(graph, expression));
    for (const copse::Tensor& scores : graph.infer(logits)) answers.push_back(scores.argmax());
  }
  return answers;
}

double percent_right(copse::Executor& executor, const Model& model,
                     const std::vector<Expression>& expressions) {
  const std::vector<Index> answers = predict(executor, model, expressions);
  double right = 0;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (answers[i] == expressions[i].value) ++right;
  }
  return 100 * right / static_cast<double>(answers.size());
}

void train_on(copse::Executor& executor, const Model& model, copse::Optimizer& optimizer,
              const std::vector<Expression>& expressions) {
  samples::ProgressBar bar("training", std::ssize(expressions));
  for (const auto batch : copse::training::batches(expressions, kBatch)) {
    copse::Graph graph(executor);
    std::vector<Expr> losses;
    for (const Expression& expression : batch) model.logits(graph, expression, &losses);
    copse::mean(losses).backward();
    optimizer.step();
    bar.advance(std::ssize(batch));
  }
}

void learn(const Model& model, std::mt19937& random, int trees,
           const std::vector<Expression>& held_out) {
  copse::Executor executor;
  copse::Optimizer optimizer(executor, model.parameters(), copse::Adam{}, {.clip_norm = 1});

  print("trees seen  held-out accuracy\n");
  int seen = 0;
  const auto show_accuracy = [&] {
    const double percent = percent_right(executor, model, held_out);
    const std::string bar(static_cast<std::size_t>(percent / 2.5), '#');
    print(fmt::format("{:>10}  {:5.1f}%  {}\n", seen, percent, bar));
  };
  show_accuracy();
  for (int round = 0; round < kRounds; ++round) {
    // Each round doubles the trees seen, because most is learnt at the start.
    const int goal = trees >> (kRounds - 1 - round);
    const std::vector<Expression> fresh = draw_expressions(random, goal - seen, held_out);
    optimizer.set_learning_rate(kLearningRate * static_cast<float>(kRounds - round) / kRounds);
    train_on(executor, model, optimizer, fresh);
    seen = goal;
    show_accuracy();
  }
}

void show_predictions(const Model& model, const std::vector<Expression>& held_out) {
  constexpr std::size_t kShown = 5;
  constexpr std::size_t kWidth = 64;
  std::vector<Expression> shown;
  for (const Expression& expression : held_out) {
    if (shown.size() < kShown && to_string(expression).size() <= kWidth) {
      shown.push_back(expression);
    }
  }
  copse::Executor executor;
  const std::vector<Index> answers = predict(executor, model, shown);
  print(fmt::format("\n{:<{}}  value  model\n", "held-out expression", kWidth));
  for (std::size_t i = 0; i < shown.size(); ++i) {
    print(fmt::format("{:<{}}  {:>5}  {:>5}\n", to_string(shown[i]), kWidth, shown[i].value,
                      answers[i]));
  }
}

struct Speed {
  double trees_per_second = 0;
  copse::Profile profile;
};

/// Times a few passes and keeps the fastest, since the first also sets up memory.
Speed measure(copse::Policy policy, const Model& model, const std::vector<Expression>& trees) {
  constexpr int kPasses = 3;
  copse::Executor executor({.policy = policy});
  Speed best;
  for (int pass = 0; pass < kPasses; ++pass) {
    executor.reset_profile();
    const samples::Stopwatch stopwatch;
    predict(executor, model, trees);
    const double speed = static_cast<double>(trees.size()) / stopwatch.seconds();
    if (speed > best.trees_per_second) best = {speed, executor.profile()};
  }
  return best;
}

void compare_speeds(const Model& model, const std::vector<Expression>& trees) {
  const Speed unbatched = measure(copse::Policy::none, model, trees);
  const Speed batched = measure(copse::Policy::automatic, model, trees);
  const auto row = [](const char* name, const Speed& speed) {
    return fmt::format("{:<10}{:>10.0f}{:>10}", name, speed.trees_per_second,
                       speed.profile.kernels);
  };
  std::ostringstream text;
  text << fmt::format("\nThe same code on {} trees, {} to a graph:\n\n", trees.size(), kBatch)
       << fmt::format("{:>20}{:>10}\n", "trees/s", "kernels") << row("unbatched", unbatched) << '\n'
       << row("batched", batched)
       << fmt::format("  {:.1f} times as fast\n",
                      batched.trees_per_second / unbatched.trees_per_second)
       << "\nThe profile of the batched pass:\n\n"
       << batched.profile;
  print(text.str());
}

void run(int training_trees) {
  print("A tree-LSTM learns to evaluate nested max and min from examples alone.\n\n");
  std::mt19937 random;
  const std::vector<Expression> held_out =
      draw_expressions(random, std::min(training_trees / 10, kHeldOutTrees));
  const Model model;
  learn(model, random, training_trees, held_out);
  show_predictions(model, held_out);
  compare_speeds(model, held_out);
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) {
  return samples::run_program("copse-demo [TRAINING_TREES]", argc, argv, [](const auto& arguments) {
    arguments.expect(0, 1);
    demo::run(arguments.count(0, demo::kTrainingTrees, {.least = 100, .limit = 1'000'001}));
  });
}
