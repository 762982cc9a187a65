// A GRU reads a number digit by digit, and learns to give the remainder by 7 of all that it has
// read. K-FAC adds two lines to the training loop, and nothing to the model.

#include <optional>
#include <random>
#include <vector>

#include <fmt/format.h>

#include <copse/copse.h>

#include "samples/common/console.h"
#include "samples/common/program.h"
#include "samples/common/stopwatch.h"

namespace {

using copse::Expr;
using copse::Index;
using Number = std::vector<Index>;

constexpr Index kBase = 10, kDivisor = 7, kEmbed = 32, kHidden = 64;
constexpr int kBatch = 32, kHeldOut = 500, kStepsPerLine = 100;

/// Draws random numbers of 2 to 20 digits each.
std::vector<Number> draw_numbers(int count, std::mt19937& random) {
  std::vector<Number> numbers(count);
  for (Number& digits : numbers) {
    digits.resize(2 + random() % 19);
    for (Index& digit : digits) digit = static_cast<Index>(random() % kBase);
  }
  return numbers;
}

struct Model {
  copse::ParameterSet parameters;
  copse::Embedding embed{parameters, "embed", kBase, kEmbed, copse::init::normal(1)};
  copse::GruCell cell{parameters, "cell", kEmbed, kHidden};
  copse::Linear classify{parameters, "classify", kHidden, kDivisor};

  /// Calls `visit(logits, remainder)` after each digit.
  void read(copse::Graph& graph, const Number& digits, const auto& visit) const {
    Expr h = cell.initial(graph);
    Index remainder = 0;
    for (const Index digit : digits) {
      h = cell(embed(graph, digit), h);
      remainder = (remainder * kBase + digit) % kDivisor;
      visit(classify(h), remainder);
    }
  }
};

double percent_right(copse::Executor& executor, const Model& model,
                     const std::vector<Number>& numbers) {
  copse::Graph graph(executor);
  std::vector<Expr> hits;
  for (const Number& digits : numbers) {
    model.read(graph, digits, [&](Expr logits, Index remainder) {
      hits.push_back(to(eq(argmax(logits), remainder), copse::DType::float32));
    });
  }
  return 100 * mean(hits).item();
}

void run(const std::string& method, int steps, float rate) {
  const Model model;
  copse::Executor executor;
  const auto make = [&](auto rule) { return copse::Optimizer(executor, model.parameters, rule); };
  copse::Optimizer optimizer = method == "adam"      ? make(copse::Adam{rate})
                               : method == "adagrad" ? make(copse::Adagrad{rate})
                                                     : make(copse::Sgd{rate});
  std::optional<copse::Kfac> kfac;
  if (method == "kfac") kfac.emplace(executor, model.parameters);

  std::mt19937 random;
  const std::vector<Number> held_out = draw_numbers(kHeldOut, random);
  double seconds = 0;
  for (int done = 0; done < steps;) {
    const samples::Stopwatch stopwatch;
    const int count = std::min(kStepsPerLine, steps - done);
    double total = 0;
    for (int i = 0; i < count; ++i) {
      copse::Graph graph(executor);
      std::vector<Expr> losses;
      for (const Number& digits : draw_numbers(kBatch, random)) {
        model.read(graph, digits, [&](Expr logits, Index remainder) {
          losses.push_back(cross_entropy(logits, remainder));
        });
      }
      const Expr loss = sum(losses) / float{kBatch};
      loss.backward();
      total += loss.item();
      if (kfac) kfac->precondition(kBatch, rate);
      optimizer.step();
    }
    done += count;
    seconds += stopwatch.seconds();
    samples::print(fmt::format("step {}: loss {:.4g}, {:.2f} s, {:.1f}% right\n", done,
                               total / count, seconds, percent_right(executor, model, held_out)));
  }
}

}  // namespace

int main(int argc, char** argv) {
  return samples::run_program(
      "copse-gru [kfac|adagrad|adam] [STEPS] [LEARNING_RATE]", argc, argv,
      [](const samples::Arguments& arguments) {
        arguments.expect(0, 3);
        const std::string method = arguments.choice(0, {"kfac", "adagrad", "adam"});
        const float usual = method == "kfac"   ? copse::Kfac::kLearningRate
                            : method == "adam" ? 0.003F
                                               : 0.07F;
        run(method, arguments.count(1, 600), arguments.rate(2, usual));
      });
}
