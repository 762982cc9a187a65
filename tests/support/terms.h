#pragma once

#include <deque>
#include <optional>
#include <random>
#include <vector>

#include "tests/support/numbers.h"

namespace copse {

struct TestTerm {
  Index id;
  std::vector<const TestTerm*> operands;
};

/// A recursive net over terms that share their subterms: each but the first few is built on two
/// of the ten before it.
struct TermNet {
  explicit TermNet(Index count, Index its_width = 20) : width(its_width) {
    std::mt19937 random(1);
    for (Index id = 0; id < count; ++id) {
      terms.push_back({id, {}});
      for (int i = 0; i < 2 && id >= 10; ++i) {
        terms.back().operands.push_back(&terms[id - 1 - random() % 10]);
      }
    }
  }

  Expr encode(Graph& graph, const TestTerm& term, std::span<const Expr> operands) const {
    const Expr own = graph.constant(random_tensor({width}, term.id));
    if (operands.empty()) return tanh(own);
    return tanh(layer(cat({own, operands[0], operands[1]}))) * sigmoid(operands[1]) + own;
  }
  Expr fold(Graph& graph, ValueStore& store, Index id) const {
    return copse::fold(graph, store, terms[id], &TestTerm::operands, &TestTerm::id,
                       [&](const TestTerm& term, std::span<Expr> operands) {
                         return encode(graph, term, operands);
                       });
  }
  /// The state of every term, with no store.
  std::vector<Tensor> states(Executor& executor) const {
    Graph graph(executor);
    std::vector<Expr> all;
    for (const TestTerm& term : terms) {
      std::vector<Expr> operands;
      for (const TestTerm* operand : term.operands) operands.push_back(all[operand->id]);
      all.push_back(encode(graph, term, operands));
    }
    return graph.infer(all);
  }

  Index width;
  std::deque<TestTerm> terms;
  ParameterSet parameters;
  Linear layer{parameters, "layer", 3 * width, width};
};

/// What a store has under a key, or an empty handle, whose use throws.
inline Expr found(ValueStore& store, Graph& graph, ValueStore::Key key) {
  return store.find(graph, key).value_or(Expr());
}

/// Keeps values of several shapes and dtypes, and then has ops of every form read them. Without a
/// store, the same ops read the values themselves.
inline std::vector<Tensor> read_in_many_ways(Executor& executor, ValueStore* store) {
  const Parameter weight("weight", random_tensor({3, 6}, 1));
  const auto make = [&](Graph& graph) {
    const Expr matrix = graph.constant(random_tensor({900, 6}, 2));
    return std::vector{tanh(graph.constant(random_tensor({6}, 3))),
                       exp(graph.constant(random_tensor({6}, 4))),
                       index_select(linear(matrix, weight), 0, graph.indices({7, 2, 2, 9})),
                       sigmoid(matrix),
                       argmax(matrix, 0),
                       to(matrix, DType::float64),
                       slice(matrix, 0, 0, 0)};
  };
  Graph earlier(executor), graph(executor);
  std::vector<Expr> x = make(store == nullptr ? graph : earlier);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = store ? store->keep(i, x[i]) : detach(x[i]);
  x[0].value();
  for (std::size_t i = 0; i < x.size() && store != nullptr; ++i) x[i] = found(*store, graph, i);
  x.insert(x.end(), {linear(x[0], weight), linear(x[1], weight), x[0] * x[1], x[1] * x[0],
                     slice(x[0], 0, 2, 5), sum({x[0], x[1], x[0]}), matmul(t(x[2]), x[2]),
                     select(x[3], 0, 899), linear(x[3], weight), index_select(x[3], 0, x[4]),
                     sum(x[5], {0}), softmax(x[3] + x[0]), cat({x[6], x[3]})});
  std::vector<Tensor> results = values_of(x);
  sum(linear(x[0], weight) * linear(x[1], weight)).backward();
  results.push_back(weight.grad());
  return results;
}

}  // namespace copse
