#pragma once

#include <array>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include <dynet/expr.h>
#include <dynet/model.h>

#include "bench/dynet/matrix.h"
#include "bench/dynet/settings.h"

namespace bench::dynet_peer {

using dynet::Expression;

struct LstmState {
  Expression h;
  Expression c;
};

inline dynet::Dim vector_of(int size) { return {static_cast<unsigned>(size)}; }

inline LstmState lstm_output(const Expression& o, const Expression& c) {
  return {cmult(logistic(o), tanh(c)), c};
}

/// A parameter and its one node in the current graph: products batch only if they share that node.
struct Weight {
  dynet::Parameter parameter;
  Expression node;
};

/// A model's parameters, and the settings that decide their layout.
class Weights {
 public:
  explicit Weights(Settings settings) : settings_(std::move(settings)) {}

  const Settings& settings() const { return settings_; }
  dynet::ParameterCollection& collection() { return collection_; }

  const Weight* add(const Matrix& value);
  /// Adds the weights or biases of `gates` stacked gates: whole, or a part per gate.
  std::vector<const Weight*> add_gates(const Matrix& value, int gates);
  /// Adds a table of initial values, whose rows are vectors or square matrices.
  dynet::LookupParameter add_table(const std::string& name, int rows, const dynet::Dim& row);

  /// Gives each weight its node in a new graph.
  void bind(dynet::ComputationGraph& graph);

 private:
  Settings settings_;
  dynet::ParameterCollection collection_;
  std::deque<Weight> weights_;
};

/// `weight [inputs...] + bias` cut into `Count` gates, in the form that the settings ask for.
template <int Count>
class Gates {
 public:
  /// A second input starts at column `seam` of the weight. With one input, `seam` is 0.
  Gates(Weights& weights, const Matrix& weight, std::vector<const Weight*> biases, int seam = 0)
      : inputs_(weights.settings().inputs),
        width_(weight.rows / Count),
        biases_(std::move(biases)) {
    if (seam == 0 || inputs_ == Settings::Inputs::joined) {
      first_ = weights.add_gates(weight, Count);
    } else {
      first_ = weights.add_gates(take_columns(weight, 0, seam), Count);
      second_ = weights.add_gates(take_columns(weight, seam, weight.columns - seam), Count);
    }
  }

  Gates(Weights& weights, const Matrix& weight, const Matrix& bias, int seam = 0)
      : Gates(weights, weight, weights.add_gates(bias, Count), seam) {}

  /// Starts from the initial values of the layer `name`.
  Gates(Weights& weights, const std::string& name, int inputs, int width, int seam = 0)
      : Gates(weights, initial_weight(name, Count * width, inputs),
              initial_bias(name, Count * width), seam) {}

  const std::vector<const Weight*>& biases() const { return biases_; }

  std::array<Expression, Count> operator()(const Expression& x) const {
    return gates_of([&](int part) { return affine(part, x); });
  }

  std::array<Expression, Count> operator()(const Expression& a, const Expression& b) const {
    if (inputs_ == Settings::Inputs::joined) return (*this)(dynet::concatenate({a, b}));
    return gates_of([&](int part) {
      if (inputs_ == Settings::Inputs::summed) return affine(part, a) + second_[part]->node * b;
      return dynet::affine_transform(
          {biases_[part]->node, first_[part]->node, a, second_[part]->node, b});
    });
  }

 private:
  Expression affine(int part, const Expression& x) const {
    return dynet::affine_transform({biases_[part]->node, first_[part]->node, x});
  }

  template <class Product>
  std::array<Expression, Count> gates_of(const Product& product) const {
    std::array<Expression, Count> gates;
    if (biases_.size() == Count) {
      for (int g = 0; g < Count; ++g) gates[g] = product(g);
    } else {
      const Expression all = product(0);
      for (int g = 0; g < Count; ++g) gates[g] = pick_range(all, g * width_, (g + 1) * width_);
    }
    return gates;
  }

  Settings::Inputs inputs_;
  int width_;
  std::vector<const Weight*> biases_;
  std::vector<const Weight*> first_;
  std::vector<const Weight*> second_;
};

/// Collects the states of a batch that have labels, and sums their losses.
class Classifier {
 public:
  Classifier(Weights& weights, int hidden, int labels)
      : once_(weights.settings().classify_once), layer_(weights, "classifier", hidden, labels) {}

  void add(const Expression& state, int label);
  /// Also forgets the states.
  Expression take_loss();

 private:
  bool once_;
  Gates<1> layer_;
  std::vector<Expression> terms_;  // States if `once_`, and otherwise losses.
  std::vector<unsigned> labels_;
};

}  // namespace bench::dynet_peer
