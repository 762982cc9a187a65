// A stack parser whose next action is the argmax of its own scores. It learns the precedence of
// operators in sums such as 3 + 4 * 2 ^ 5.

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include <fmt/format.h>

#include <copse/copse.h>

#include "samples/common/console.h"
#include "samples/common/program.h"
#include "samples/common/speedup.h"

namespace {

using copse::Expr;
using copse::Index;
using samples::print;

/// Digits alternating with operators. Tokens 0 to 9 are digits, and the rest are operators in order
/// of rising precedence.
using Tokens = std::vector<Index>;
constexpr Index kDigits = 10, kOperators = 3, kWidth = 256, kBatch = 64;
enum Action { kShift, kReduce };

struct Parse {
  std::vector<Expr> losses;
  bool right = true;
};

struct Parser {
  /// Ordinary C++ for one input: a loop, a stack, and an `if` on a computed value.
  Parse parse(copse::Graph& graph, const Tokens& tokens) const {
    Parse result;
    std::vector<Expr> operands{embed(graph, tokens[0])};
    std::vector<Index> operators;
    for (std::size_t next = 1; next < tokens.size();) {
      if (!operators.empty()) {
        const Expr seen = copse::cat(
            {embed(graph, operators.back()), operands.back(), embed(graph, tokens[next])});
        const Expr scores = decide(relu(look(seen)));
        const Action wanted = operators.back() >= tokens[next] ? kReduce : kShift;
        const auto action = argmax(scores).item<Index>();
        result.losses.push_back(cross_entropy(scores, wanted));
        result.right &= action == wanted;
        if (action == kReduce) {
          const Expr right = operands.back();
          operands.pop_back();
          operands.back() =
              tanh(compose(copse::cat({operands.back(), embed(graph, operators.back()), right})));
          operators.pop_back();
          continue;
        }
      }
      operators.push_back(tokens[next++]);
      operands.push_back(embed(graph, tokens[next++]));
    }
    return result;
  }

  std::vector<Parse> parse_all(copse::Graph& graph, std::span<const Tokens> batch) const {
    std::vector<Parse> parses(batch.size());
    for_each_sample(graph, std::ssize(batch), [&](Index i) { parses[i] = parse(graph, batch[i]); });
    return parses;
  }

  copse::ParameterSet parameters;
  copse::Embedding embed{parameters, "embed", kDigits + kOperators, kWidth, copse::init::normal(1)};
  copse::Linear compose{parameters, "compose", 3 * kWidth, kWidth};
  copse::Linear look{parameters, "look", 3 * kWidth, kWidth};
  copse::Linear decide{parameters, "decide", kWidth, 2};
};

std::vector<Tokens> random_batch(std::mt19937& random) {
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  std::vector<Tokens> batch(kBatch);
  for (Tokens& tokens : batch) {
    tokens = {below(kDigits)};
    for (Index terms = 2 + below(20); terms > 0; --terms) {
      tokens.insert(tokens.end(), {kDigits + below(kOperators), below(kDigits)});
    }
  }
  return batch;
}

void train(copse::Executor& executor, const Parser& parser, std::mt19937& random, int steps) {
  copse::Optimizer optimizer(executor, parser.parameters, copse::Adam{});
  for (int step = 0; step <= steps; ++step) {
    copse::Graph graph(executor);
    const std::vector<Parse> parses = parser.parse_all(graph, random_batch(random));
    std::vector<Expr> losses;
    for (const Parse& parse : parses) {
      losses.insert(losses.end(), parse.losses.begin(), parse.losses.end());
    }
    mean(losses).backward();  // One pass, through every decision of every parse.
    optimizer.step();
    if (step % 10 != 0 && step != steps) continue;
    print(fmt::format("- Step {}: {} of {} parses are right.\n", step,
                      std::ranges::count(parses, true, &Parse::right), kBatch));
  }
}

void measure(copse::Executor& executor, const Parser& parser, const std::vector<Tokens>& batch) {
  const auto launches = [&](const auto& record) {
    executor.reset_profile();
    copse::Graph graph(executor);
    record(graph);
    return executor.profile().kernels;
  };
  const auto together = [&] {
    return launches([&](copse::Graph& graph) { parser.parse_all(graph, batch); });
  };
  const auto one_at_a_time = [&] {
    Index most = 0;
    for (const Tokens& tokens : batch) {
      most = std::max(most, launches([&](copse::Graph& graph) { parser.parse(graph, tokens); }));
    }
    return most;
  };
  print(fmt::format("- Launches for {} samples: {}. For the longest alone: {}.\n", kBatch,
                    together(), one_at_a_time()));
  print(fmt::format("- Together they run {:.1f} times as fast as one at a time.\n",
                    samples::speedup(together, one_at_a_time)));
}

}  // namespace

int main(int argc, char** argv) {
  return samples::run_program("copse-shift-reduce [STEPS]", argc, argv,
                              [](const samples::Arguments& arguments) {
                                arguments.expect(0, 1);
                                copse::Executor executor({.threads = 1});
                                const Parser parser;
                                std::mt19937 random;
                                train(executor, parser, random, arguments.count(0, 20));
                                measure(executor, parser, random_batch(random));
                              });
}
