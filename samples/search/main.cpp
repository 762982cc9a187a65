// Best-first search over expressions, guided by a recursive net that it first trains. Each new term
// is built on one that was scored before, whose state comes from a store. See
// docs/guides/search.md.

#include <functional>
#include <queue>
#include <random>

#include <fmt/format.h>

#include <copse/copse.h>

#include "samples/common/console.h"
#include "samples/common/program.h"
#include "samples/search/puzzle.h"

namespace search {
namespace {

using copse::Expr;
using copse::Graph;
using copse::Index;

struct Guide {
  static constexpr Index kWidth = 64;

  /// A term's state, from those of its operands.
  Expr encode(Graph& graph, const Term& term, std::span<Expr> operands) const {
    const Expr own = symbols(graph, term.symbol) + values(graph, term.value);
    return operands.empty() ? own : tanh(combine(copse::cat({own, operands[0], operands[1]})));
  }
  /// How many more steps the term is likely to need.
  Expr judge(Graph& graph, const Term& term, Expr state, int target) const {
    const Expr gap = gaps(graph, kLargest + target - term.value);
    const Expr factor = factors(graph, target % term.value == 0 ? target / term.value : 0);
    return output(relu(hidden(copse::cat({state, gap, factor}))));
  }

  copse::ParameterSet parameters;
  copse::Embedding symbols{parameters, "symbols", kGiven.size() + kOperators.size(), kWidth};
  copse::Embedding values{parameters, "values", kLargest + 1, kWidth};
  copse::Embedding gaps{parameters, "gaps", 2 * kLargest, kWidth};
  copse::Embedding factors{parameters, "factors", kLargest + 1, kWidth};
  copse::Linear combine{parameters, "combine", 3 * kWidth, kWidth};
  copse::Linear hidden{parameters, "hidden", 3 * kWidth, 2 * kWidth};
  copse::Linear output{parameters, "output", 2 * kWidth, 1};
};

void train(copse::Executor& executor, const Guide& guide, const std::deque<Term>& terms,
           std::span<const int> targets, int steps) {
  // Few terms are near a target, so it draws equally many at each distance.
  std::array<std::vector<std::pair<const Term*, int>>, kFar + 1> examples;
  for (const int target : targets) {
    const std::vector<int> steps_to_go = distances(terms, target);
    for (const Term& term : terms) examples.at(steps_to_go[term.id]).emplace_back(&term, target);
  }
  copse::Optimizer optimizer(executor, guide.parameters, copse::Adam{.learning_rate = 0.003F});
  std::mt19937 random;
  for (int step = 0; step < steps; ++step) {
    Graph graph(executor);
    const auto encode = std::bind_front(&Guide::encode, &guide, std::ref(graph));
    std::vector<Expr> losses;
    for (std::size_t i = 0; i < 40 * examples.size(); ++i) {
      const std::size_t distance = i % examples.size();
      const auto [term, target] = examples.at(distance)[random() % examples.at(distance).size()];
      const Expr state = copse::fold<Expr>(*term, &Term::operands, encode);
      const Expr error = guide.judge(graph, *term, state, target) - static_cast<float>(distance);
      losses.push_back(error * error);
    }
    mean(losses).backward();
    optimizer.step();
  }
}

struct Outcome {
  const Term* solution = nullptr;
  Index expanded = 0;
};

/// `costs` rates some new terms. The cheapest is expanded next, and of equal ones the shortest.
template <class Costs>
Outcome best_first(const std::deque<Term>& terms, int target, const Costs& costs) {
  using Candidate = std::pair<float, int>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> open;
  std::vector<bool> seen(terms.size());
  std::vector<const Term*> fresh(kGiven.size());
  for (std::size_t i = 0; i < fresh.size(); ++i) fresh[i] = &terms[i];
  for (Index expanded = 0;; ++expanded) {
    const auto solution = std::ranges::find(fresh, target, &Term::value);
    if (solution != fresh.end()) return {*solution, expanded};
    const std::vector<float> rated = costs(fresh);
    for (std::size_t i = 0; i < fresh.size(); ++i) open.emplace(rated[i], fresh[i]->id);
    if (open.empty()) return {nullptr, expanded};
    fresh.clear();
    for (const Term* next : terms[open.top().second].successors) {
      if (!seen[next->id]) fresh.push_back(next);
      seen[next->id] = true;
    }
    open.pop();
  }
}

Outcome guided_search(Graph& graph, copse::ValueStore& store, const Guide& guide,
                      const std::deque<Term>& terms, int target) {
  const auto encode = std::bind_front(&Guide::encode, &guide, std::ref(graph));
  return best_first(terms, target, [&](std::span<const Term* const> fresh) {
    std::vector<Expr> verdicts;
    for (const Term* term : fresh) {
      const Expr state = copse::fold(graph, store, *term, &Term::operands, &Term::id, encode);
      verdicts.push_back(guide.judge(graph, *term, state, target));
    }
    std::vector<float> costs(fresh.size());
    graph.infer(verdicts, costs);  // Waits for the other searches, and runs with theirs.
    graph.release();               // The states live on in the store.
    return costs;
  });
}

void run(int steps) {
  const std::deque<Term> terms = all_terms();
  std::vector<int> seen_targets, new_targets;
  for (int target = 100; target <= kLargest; ++target) {
    if (std::ranges::find(terms, target, &Term::value) == terms.end()) continue;
    (target % 7 == 3 ? new_targets : seen_targets).push_back(target);
  }
  copse::Executor executor;
  const Guide guide;
  train(executor, guide, terms, seen_targets, steps);

  copse::ValueStore store(executor, std::size_t{16} << 20U);
  Graph graph(executor);
  Index guided = 0, unguided = 0;
  for_each_sample(graph, std::ssize(new_targets), [&](Index i) {
    const int target = new_targets[i];
    const auto [solution, expanded] = guided_search(graph, store, guide, terms, target);
    if (i % 10 == 0) samples::print(fmt::format("{} = {}\n", target, to_string(*solution)));
    guided += expanded;
    const auto all_alike = [](const auto& fresh) { return std::vector<float>(fresh.size()); };
    unguided += best_first(terms, target, all_alike).expanded;
  });
  const copse::StoreStats stats = store.stats();
  samples::print(fmt::format(
      "For {} new targets, guided search expanded {} terms and unguided search {}: {:.1f} times "
      "as many.\nThe store had {} hits and {} misses.\n",
      new_targets.size(), guided, unguided,
      static_cast<double>(unguided) / static_cast<double>(guided), stats.hits, stats.misses));
}

}  // namespace
}  // namespace search

int main(int argc, char** argv) {
  return samples::run_program("copse-search [TRAINING STEPS]", argc, argv,
                              [](const samples::Arguments& arguments) {
                                arguments.expect(0, 1);
                                search::run(arguments.count(0, 1500));
                              });
}
