#pragma once

#include <array>
#include <random>
#include <vector>

#include "tests/support/numbers.h"

namespace copse {

/// A seeded program over all ops. Its samples follow a few scripts, so that some of their nodes
/// line up, some repeat and some match nothing. Every function in it is smooth.
class RandomGraph {
 public:
  struct Size {
    Index width;
    std::uint32_t most_samples;
    std::uint32_t most_ops;
  };
  struct Result {
    std::vector<Tensor> values;  ///< The loss comes last.
    std::vector<Tensor> gradients;
  };

  RandomGraph(unsigned seed, Size size) : parameters(seed), seed_(seed), size_(size) {}
  RandomGraph(const RandomGraph&) = delete;
  RandomGraph& operator=(const RandomGraph&) = delete;

  /// With `interrupt`, it evaluates in every way while it records, which must change no result.
  Result run(Executor& executor, bool interrupt = false) const {
    std::mt19937 random(seed_);
    std::mt19937 interruptions(seed_ + 1);
    Graph graph(executor);
    graph.set_random_step(seed_);
    std::vector<Expr> watched;
    std::vector<Expr> losses;
    const auto samples = 1 + random() % size_.most_samples;
    const auto scripts = 1 + random() % samples;
    for (std::uint32_t id = 0; id < samples; ++id) {
      graph.begin_sample(id);
      Sample sample{*this, graph, std::mt19937(seed_ + 1000 * (random() % scripts)),
                    std::mt19937(random() % samples)};
      for (auto ops = 1 + sample.script() % size_.most_ops; ops > 0; --ops) {
        sample.extend();
        if (interrupt) evaluate_somehow(sample.values.back(), interruptions() % 40);
      }
      watched.push_back(sample.values[random() % sample.values.size()]);
      if (id == 0 || random() % 5 != 0) losses.push_back(sample.loss());
    }
    watched.push_back(mean(losses));
    if (seed_ % 3 == 0) graph.infer(watched);
    watched.back().backward();
    return {values_of(watched), take_gradients(parameters)};
  }

  ParameterSet parameters;

 private:
  static constexpr Index kRows = 6;

  /// All of its values are vectors of the graph's width.
  struct Sample {
    const RandomGraph& owner;
    Graph& graph;
    std::mt19937 script;  ///< Decides the structure.
    std::mt19937 data;
    std::vector<Expr> values{word()};

    Index below(Index limit) { return static_cast<Index>(data() % limit); }
    Expr word() { return graph.lookup(owner.tables_[script() % 2].weight, below(kRows)); }
    Expr pick() {
      const std::size_t reach = script() % 2 == 0 ? 2 : values.size();
      return values[values.size() - 1 - script() % std::min(reach, values.size())];
    }
    Expr loss() { return cross_entropy(values.back() + pick(), below(owner.size_.width)); }

    void extend() {
      const Expr a = pick();
      const Expr b = pick();
      values.push_back(combine(a, b));
    }

    Expr combine(Expr a, Expr b) {
      const Index width = owner.size_.width;
      const Linear& layer = owner.layers_[script() % 2];
      const auto cut = static_cast<Index>(script() % (width + 1));
      switch (script() % 24) {
        case 0:
          return word();
        case 1:
          return graph.constant(random_tensor({width}, data()));
        case 2:
          return a * graph.parameter(layer.bias);
        case 3:
          return a + static_cast<float>(below(3)) / 4;
        case 4:
          return tanh(a - b);
        case 5:
          return tanh(a) * b;
        case 6:
          return a / (1 + b * b);
        case 7:
          return sigmoid(-a);
        case 8:
          return tanh(relu(a) * relu(a));
        case 9:
          return log(1 + exp(tanh(a)));
        case 10:
          return softmax(a) * tanh(sum(b) / static_cast<float>(width));
        case 11:
          return dropout(tanh(a), 0.25);
        case 12:
          return cat({slice(a, 0, cut, width), slice(b, 0, 0, cut)});
        case 13:
          return slice(cat({a, b}), 0, cut, cut + width);
        case 14: {
          std::vector terms(values.end() - 1 - below(std::ssize(values)), values.end());
          terms.push_back(a);
          return mean(terms);
        }
        case 15:
          return layer(a);
        case 16:
          return tanh(linear(a, owner.layers_[0].weight) + owner.layers_[1](a));
        case 17:
          return layer(cat({slice(a, 0, 0, cut), slice(b, 0, cut, width)}));
        case 18:
          return matmul(a, graph.parameter(layer.weight));
        case 19:
          return a + graph.lookup(layer.weight, below(width));
        case 20: {
          const Expr pair = reshape(cat({a, b}), {2, width});
          return matmul(softmax(matmul(pair, a) / static_cast<float>(width)), pair);
        }
        case 21:
          return owner.traced_(a, b)[cut % 2];
        default:
          return owner.cell(a, b)[0];
      }
    }
  };

  static void evaluate_somehow(Expr x, std::size_t way) {
    if (way == 0) x.value();
    if (way == 1) x.graph().infer({&x, 1});
    if (way == 2) x.graph().explain({&x, 1});
  }

  std::array<Expr, 2> cell(Expr a, Expr b) const {
    const auto [gate, unused, update] = split<3>(gates_(cat({a, b})));
    return {sigmoid(gate) * tanh(update + a), tanh(sum({gate, b, a}))};
  }

  unsigned seed_;
  Size size_;
  std::array<Embedding, 2> tables_{
      Embedding(parameters, "short", kRows, size_.width, init::uniform(1)),
      Embedding(parameters, "long", 2 * kRows, size_.width, init::uniform(1))};
  std::array<Linear, 2> layers_{Linear(parameters, "first", size_.width, size_.width),
                                Linear(parameters, "second", size_.width, size_.width)};
  Linear gates_{parameters, "gates", 2 * size_.width, 3 * size_.width};
  Traced<2, 2> traced_{[this](Expr a, Expr b) { return cell(a, b); }};
};

}  // namespace copse
