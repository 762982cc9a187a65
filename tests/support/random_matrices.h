#pragma once

#include <random>
#include <vector>

#include "tests/support/numbers.h"

namespace copse {

/// A seeded program whose samples are matrices with different numbers of rows, some with none. They
/// follow a few scripts, so that some of their nodes line up. Every function in it is smooth.
class RandomMatrices {
 public:
  struct Size {
    Index width;
    std::uint32_t most_samples, most_ops;
    Index most_rows = 6;
  };
  struct Result {
    std::vector<Tensor> values;  ///< The loss comes last.
    std::vector<Tensor> gradients;
  };

  RandomMatrices(unsigned seed, Size size) : parameters(seed), seed_(seed), size_(size) {}
  RandomMatrices(const RandomMatrices&) = delete;
  RandomMatrices& operator=(const RandomMatrices&) = delete;

  /// With `interrupt`, it evaluates while it records, which must not change a result.
  Result run(Executor& executor, bool interrupt = false) const {
    std::mt19937 random(seed_), interruptions(seed_ + 1);
    Graph graph(executor);
    graph.set_random_step(seed_);
    const auto count = static_cast<std::uint32_t>(1 + random() % size_.most_samples);
    const auto scripts = 1 + random() % 3;
    std::vector<Expr> watched, losses;
    for (std::uint32_t id = 0; id < count; ++id) {
      graph.begin_sample(id);
      const auto script = static_cast<unsigned>(seed_ + 1000 * (random() % scripts));
      Sample sample{*this, graph, std::mt19937(script), std::mt19937(random() % (2 * count))};
      for (auto ops = 1 + sample.script() % size_.most_ops; ops > 0; --ops) {
        const Expr a = sample.pick(), b = sample.pick();
        const Expr made = sample.values.emplace_back(sample.combine(a, b));
        const auto way = interrupt ? interruptions() % 20 : 2;
        if (way == 0) made.value();
        if (way == 1) graph.infer({&made, 1});
      }
      watched.push_back(sample.values[random() % sample.values.size()]);
      const Expr loss =
          sum(sin(sample.values.back() + sample.pick())) / (1 + sample.rows * size_.width);
      if (losses.empty() || random() % 5 != 0) losses.push_back(loss);
    }
    watched.push_back(mean(losses) + sum(table_(graph, 0)));
    if (seed_ % 3 == 0) graph.infer(watched);
    watched.back().backward();
    return {values_of(watched), take_gradients(parameters)};
  }

  ParameterSet parameters;

 private:
  /// All of its values have the shape `[rows, width]`.
  struct Sample {
    const RandomMatrices& owner;
    Graph& graph;
    std::mt19937 script;  ///< Decides the structure.
    std::mt19937 data;
    Index width = owner.size_.width, rows = below(owner.size_.most_rows + 1);
    Index edges = rows == 0 ? 0 : below(2 * rows);
    Expr sources = positions(edges, rows), targets = positions(edges, rows);
    std::vector<Expr> values{source()};

    Index below(Index limit) { return static_cast<Index>(data() % limit); }
    Expr positions(Index count, Index limit) {
      std::vector<Index> list(count);
      for (Index& position : list) position = below(limit);
      return graph.indices(list);
    }
    Expr pick() {
      return values[values.size() - 1 - script() % std::min<std::size_t>(3, values.size())];
    }
    /// A vector that the sample has one of.
    Expr pooled(Expr x) const { return tanh(sum(x, 0)); }

    Expr source() {
      const Index words = owner.size_.most_rows;
      switch (script() % 4) {
        case 0:
          return graph.constant(random_tensor({rows, width}, data()));
        case 1:
          return owner.table_(graph, positions(rows, words));
        case 2:  // The ids are computed.
          return owner.table_(graph, words - 1 - positions(rows, words));
        default:
          return slice(graph.parameter(owner.table_.weight), 0, 0, rows);
      }
    }

    Expr combine(Expr a, Expr b) {
      switch (script() % 3) {
        case 0:
          return row_by_row(a, b);
        case 1:
          return rearranged(a, b);
        default:
          return across_rows(a, b);
      }
    }

    Expr row_by_row(Expr a, Expr b) {
      const auto cut = static_cast<Index>(script() % (width + 1));
      switch (script() % 12) {
        case 0:
          return a + source();
        case 1:
          return tanh(a) * b;
        case 2:
          return elu(a * graph.parameter(owner.layer_.bias)) / (2 + below(3));
        case 3:
          return owner.layer_(a);
        case 4:
          return tanh(owner.joined_(cat(a, b, 1)));
        case 5:
          return owner.norm_(a + graph.constant(Tensor({width}, std::vector(width, 0.5F))));
        case 6:
          return softmax(a) * tanh(sum(b, 1, true));
        case 7:
          return cat(slice(a, 1, cut, width), slice(b, 1, 0, cut), 1);
        case 8:
          return dropout(tanh(a), 0.25);
        case 9:
          return to(tanh(to(a, DType::float64) * b), DType::float32);
        case 10:
          return owner.traced_(a, b);
        default:
          return tanh(sum({a, b, a}));
      }
    }

    Expr rearranged(Expr a, Expr b) {
      const Index cut = below(rows + 1);
      switch (script() % 9) {
        case 0:
          return cat(slice(a, 0, cut, rows), slice(b, 0, 0, cut));
        case 1:
          return index_select(cat(graph.zeros({1, width}), a), 0, positions(rows, rows + 1));
        case 2:
          return slice(cat(a, b), 0, 0, 2 * rows, 2);
        case 3:
          return t(tanh(t(a)));
        case 4:
          return reshape(tanh(flatten(a)), {rows, width}) * b;
        case 5:
          return select(stack({a, b}), 0, below(2));
        case 6:
          return expand(pooled(a), {rows, width});
        case 7:
          return index_select(a, 1, positions(width, width));
        default: {
          std::vector<Expr> parts;
          for (Index row = rows; row-- > 0;) parts.push_back(tanh(select(a, 0, row)));
          return parts.empty() ? a : stack(parts);
        }
      }
    }

    Expr across_rows(Expr a, Expr b) {
      const Expr sent = index_select(a, 0, sources);
      switch (script() % 9) {
        case 0:
          return tanh(segment_sum(sent, 0, targets, rows));
        case 1:
          return segment_mean(sent * index_select(b, 0, targets), 0, targets, rows);
        case 2:
          return segment_sum(segment_softmax(sent, 0, targets, rows) * sent, 0, targets, rows);
        case 3:  // The segments are computed.
          return tanh(segment_sum(sent, 0, targets + 0, rows));
        case 4:
          return a * pooled(b);
        case 5:
          return softmax(a, 0) + b;
        case 6:
          return mm(softmax(mm(a, t(b)) / width), a);
        case 7:
          return tanh(mm(a, tanh(mm(t(b), a))) / width);
        default:
          return scaled_dot_product_attention(
              a, b, a, {.heads = width % 2 == 0 ? 2 : 1, .causal = script() % 2 == 0});
      }
    }
  };

  unsigned seed_;
  Size size_;
  Embedding table_{parameters, "table", size_.most_rows, size_.width, init::uniform(1)};
  Linear layer_{parameters, "layer", size_.width, size_.width};
  Linear joined_{parameters, "joined", 2 * size_.width, size_.width};
  LayerNorm norm_{parameters, "norm", size_.width, 0.5};
  Traced<2> traced_{[this](Expr a, Expr b) { return sigmoid(layer_(a)) * b - tanh(sum(a, 0)); }};
};

}  // namespace copse
