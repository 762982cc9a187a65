// The tree-LSTM sample promises that threads may share one const model.

#include <future>
#include <latch>
#include <random>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "samples/tree_lstm/model/lexicon.h"
#include "samples/tree_lstm/model/model.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

using tree_lstm::Cell;
using tree_lstm::Example;
using tree_lstm::Model;

/// Adds a random subtree whose inner nodes have from 2 to `most_children` children.
Index grow(Tree& tree, std::mt19937& random, int levels, unsigned most_children) {
  const std::string label = std::to_string(random() % 3);
  if (levels == 0 || random() % 4 == 0) return tree.add({std::to_string(random() % 20), label});
  std::vector<Index> children(2 + random() % (most_children - 1));
  for (Index& child : children) child = grow(tree, random, levels - 1, most_children);
  return tree.add({.label = label}, children);
}

/// Every node's state, and the root's logits and the loss of each tree, as one batch.
std::vector<Tensor> infer(Executor& executor, const Model& model,
                          const std::vector<Example>& batch) {
  Graph graph(executor);
  std::vector<Expr> outputs;
  for (const Example& example : batch) {
    const std::vector<LstmState> states = model.encode(graph, example);
    for (const LstmState& state : states) outputs.push_back(state.h);
    outputs.push_back(model.logits(states.back()));
    std::vector<Expr> losses;
    model.add_losses(graph, example, 0, losses);
    outputs.push_back(sum(losses));
  }
  return graph.infer(outputs);
}

void check_sharing(Cell cell, unsigned most_children) {
  constexpr std::size_t kThreads = 4, kBatch = 6;
  constexpr int kRounds = 20;
  std::mt19937 random;
  std::vector<Tree> trees(kThreads * kBatch);
  for (Tree& tree : trees) grow(tree, random, 4, most_children);
  const auto lexicon = tree_lstm::Lexicon::of(trees);
  // Each thread has different trees, so that any state left in the model would mix them up.
  std::vector<std::vector<Example>> batches(kThreads);
  for (std::size_t i = 0; i < trees.size(); ++i) {
    batches[i % kThreads].push_back(lexicon.to_example(trees[i]));
  }
  const tree_lstm::Architecture architecture{cell, lexicon.words.size(), lexicon.labels.size(), 6,
                                             8};

  // The reference has its own model, so that the threads also race for the shared one's first use.
  const Model reference(architecture, 1);
  Executor alone({.threads = 1});
  std::vector<std::vector<Tensor>> expected(kThreads);
  for (std::size_t i = 0; i < kThreads; ++i) expected[i] = infer(alone, reference, batches[i]);

  const Model shared(architecture, 1);
  Executor executor({.threads = 2});
  std::latch start(kThreads);
  std::vector<std::future<int>> matching_rounds(kThreads);
  for (std::size_t i = 0; i < kThreads; ++i) {
    matching_rounds[i] = std::async(std::launch::async, [&, i] {
      start.arrive_and_wait();
      int matches = 0;
      for (int round = 0; round < kRounds; ++round) {
        if (same_bits(infer(executor, shared, batches[i]), expected[i])) ++matches;
      }
      return matches;
    });
  }
  for (std::future<int>& matches : matching_rounds) CHECK(matches.get() == kRounds);
}

TEST_CASE("threads that share a const binary tree-LSTM get the bits of one thread") {
  check_sharing(Cell::binary, 2);
}

TEST_CASE("threads that share a const child-sum tree-LSTM get the bits of one thread") {
  check_sharing(Cell::child_sum, 4);
}

}  // namespace
}  // namespace copse
