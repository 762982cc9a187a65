#include "bench/matrix_workloads.h"

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <copse/copse.h>

#include "bench/query_plan.h"
#include "samples/molecules/model.h"

namespace bench {
namespace {

using copse::Expr;
using copse::Graph;
using copse::Index;
using copse::Linear;
using copse::ParameterSet;
using molecules::kAtomFeatures;
using molecules::Molecule;
using Json = nlohmann::json;

std::string numbered(const char* name, std::size_t layer) { return name + std::to_string(layer); }

Expr squared_error(Expr prediction, float target) {
  const Expr error = prediction - target;
  return error * error;
}

/// Two layers, from a pooled vector to one number.
struct Head {
  Head(ParameterSet& parameters, Index inputs, Index hidden)
      : first(parameters, "head", inputs, hidden), second(parameters, "regressor", hidden, 1) {}

  Linear first, second;
};

Molecule to_molecule(const Json& sample) {
  return {sample.at("rows"), sample.at("edges"), sample.at("sources"), sample.at("targets"),
          sample.at("target")};
}

/// The graph isomorphism network of Xu et al. (2019).
class Gin {
 public:
  using Sample = Molecule;
  static Sample read(const Json& sample) { return to_molecule(sample); }

  explicit Gin(ParameterSet& parameters)
      : embed_(parameters, "embed", kAtomFeatures, kWidth), head_(parameters, kWidth, kWidth) {
    for (std::size_t i = 0; i < 3; ++i) {
      layers_.push_back({{parameters, numbered("first", i), kWidth, kWidth},
                         {parameters, numbered("second", i), kWidth, kWidth},
                         {parameters, numbered("norm", i), kWidth}});
    }
  }

  Expr loss(Graph& graph, const Molecule& molecule) const {
    const Index atoms = molecule.atom_count();
    const Expr sources = graph.indices(molecule.sources), targets = graph.indices(molecule.targets);
    Expr x = embed_(graph.input(molecule.atoms, {atoms, kAtomFeatures}));
    for (const auto& [first, second, norm] : layers_) {
      const Expr neighbours = segment_sum(index_select(x, 0, sources), 0, targets, atoms);
      x = relu(norm(second(relu(first(x + neighbours)))));
    }
    return squared_error(head_.second(relu(head_.first(mean(x, 0)))), molecule.property);
  }

 protected:
  static constexpr Index kWidth = 64;
  struct Layer {
    Linear first, second;
    copse::LayerNorm norm;
  };

  Linear embed_;
  Head head_;
  std::vector<Layer> layers_;
};

/// The same network with a vector for each atom.
class GinByAtom : Gin {
 public:
  struct Sample {
    Molecule molecule;
    std::vector<std::vector<Index>> neighbours;
  };
  static Sample read(const Json& json) {
    Sample sample{to_molecule(json)};
    const Molecule& molecule = sample.molecule;
    sample.neighbours.resize(molecule.atom_count());
    for (Index edge = 0; edge < molecule.edge_count(); ++edge) {
      sample.neighbours[molecule.targets[edge]].push_back(molecule.sources[edge]);
    }
    return sample;
  }

  using Gin::Gin;

  Expr loss(Graph& graph, const Sample& sample) const {
    const auto& [molecule, neighbours] = sample;
    std::vector<Expr> x(neighbours.size()), next(x.size()), terms;
    for (std::size_t atom = 0; atom < x.size(); ++atom) {
      x[atom] = embed_(
          graph.input(std::span(molecule.atoms).subspan(atom * kAtomFeatures, kAtomFeatures)));
    }
    for (const auto& [first, second, norm] : layers_) {
      for (std::size_t atom = 0; atom < x.size(); ++atom) {
        terms.assign(1, x[atom]);
        for (const Index other : neighbours[atom]) terms.push_back(x[other]);
        next[atom] = relu(norm(second(relu(first(copse::sum(terms))))));
      }
      x.swap(next);
    }
    return squared_error(head_.second(relu(head_.first(copse::mean(x)))), molecule.property);
  }
};

/// The graph attention network of Velickovic et al. (2018).
class Gat {
 public:
  using Sample = Molecule;
  /// Each atom also attends to itself.
  static Sample read(const Json& sample) {
    Molecule molecule = to_molecule(sample);
    for (Index atom = 0; atom < molecule.atom_count(); ++atom) {
      molecule.sources.push_back(atom);
      molecule.targets.push_back(atom);
    }
    return molecule;
  }

  explicit Gat(ParameterSet& parameters)
      : embed_(parameters, "embed", kAtomFeatures, kWidth), head_(parameters, kWidth, kWidth) {
    const auto add = [&](const char* name, std::size_t i, const copse::Shape& shape) {
      return parameters.add(numbered(name, i), shape, copse::init::uniform(0.3F));
    };
    for (std::size_t i = 0; i < 3; ++i) {
      layers_.push_back({{parameters, numbered("project", i), kWidth, kWidth, {.bias = false}},
                         add("from", i, {kHeads, kWidth / kHeads}),
                         add("to", i, {kHeads, kWidth / kHeads}),
                         add("bias", i, {kWidth})});
    }
  }

  Expr loss(Graph& graph, const Molecule& molecule) const {
    const Index atoms = molecule.atom_count();
    const Expr sources = graph.indices(molecule.sources), targets = graph.indices(molecule.targets);
    Expr x = embed_(graph.input(molecule.atoms, {atoms, kAtomFeatures}));
    for (const auto& [project, from, to, bias] : layers_) {
      const Expr heads = reshape(project(x), {atoms, kHeads, kWidth / kHeads});
      const Expr scores = index_select(sum(heads * graph.parameter(from), -1), 0, sources) +
                          index_select(sum(heads * graph.parameter(to), -1), 0, targets);
      const Expr weights = segment_softmax(leaky_relu(scores, 0.2), 0, targets, atoms);
      const Expr messages = index_select(heads, 0, sources) * unsqueeze(weights, -1);
      x = elu(flatten(segment_sum(messages, 0, targets, atoms), 1) + graph.parameter(bias));
    }
    return squared_error(head_.second(relu(head_.first(mean(x, 0)))), molecule.property);
  }

 private:
  static constexpr Index kWidth = 64, kHeads = 4;
  struct Layer {
    Linear project;
    copse::Parameter from, to, bias;
  };

  Linear embed_;
  Head head_;
  std::vector<Layer> layers_;
};

class Dmpnn {
 public:
  using Sample = Molecule;
  static Sample read(const Json& sample) { return to_molecule(sample); }

  explicit Dmpnn(ParameterSet& parameters) : model_(parameters, 300, 3) {}
  Expr loss(Graph& graph, const Molecule& molecule) const {
    return squared_error(model_(graph, molecule), molecule.property);
  }

 private:
  molecules::Model model_;
};

/// Classifies a pair of sentences, each of which is encoded on its own.
class Transformer {
 public:
  struct Sample {
    std::vector<Index> first, second;
    Index label;
  };
  static Sample read(const Json& sample) {
    return {sample.at("first"), sample.at("second"), sample.at("label")};
  }

  explicit Transformer(ParameterSet& parameters)
      : words_(parameters, "embedding", kWords, kWidth),
        positions_(parameters, "positions", kLongest, kWidth),
        classifier_(parameters, "classifier", 3 * kWidth, 3) {
    for (std::size_t i = 0; i < 2; ++i) {
      layers_.emplace_back(parameters, numbered("layer", i), kWidth, 4, 2 * kWidth,
                           copse::TransformerOptions{.activation = copse::gelu});
    }
  }

  Expr loss(Graph& graph, const Sample& pair) const {
    const Expr u = encode(graph, pair.first), v = encode(graph, pair.second);
    return cross_entropy(classifier_(copse::cat({u, v, u * v})), pair.label);
  }

 private:
  static constexpr Index kWords = 5000, kLongest = 128, kWidth = 128;

  Expr encode(Graph& graph, const std::vector<Index>& words) const {
    Expr x =
        words_(graph, words) + slice(graph.parameter(positions_.weight), 0, 0, std::ssize(words));
    for (const auto& layer : layers_) x = layer(x);
    return mean(x, 0);
  }

  copse::Embedding words_, positions_;
  Linear classifier_;
  std::vector<copse::TransformerEncoderLayer> layers_;
};

/// The tree convolution with which Bao (Marcus et al. 2021) scores a query plan.
class TreeConvolution {
 public:
  using Sample = QueryPlan;
  static Sample read(const Json& sample) { return read_plan(sample); }

  explicit TreeConvolution(ParameterSet& parameters) : head_(parameters, 64, 32) {
    for (Index inputs = QueryPlan::kFeatures; const Index outputs : {256, 128, 64}) {
      layers_.emplace_back(parameters, numbered("convolution", layers_.size()), 3 * inputs,
                           outputs);
      inputs = outputs;
    }
  }

  Expr loss(Graph& graph, const Sample& plan) const {
    const Index nodes = std::ssize(plan);
    const Expr triples = graph.indices(plan.triples);
    Expr x = graph.input(plan.rows, {nodes, QueryPlan::kFeatures});
    for (const Linear& layer : layers_) {
      const Expr padded = cat(graph.zeros({1, x.shape()[1]}), x);
      x = layer(reshape(index_select(padded, 0, triples), {nodes, -1}));
      x = leaky_relu(standardize(x, {0, 1}, 1e-5));
    }
    return squared_error(head_.second(leaky_relu(head_.first(max(x, 0)))), plan.cost);
  }

 private:
  Head head_;
  std::vector<Linear> layers_;
};

/// QPPNet (Marcus and Papaemmanouil 2019), which has a net for each kind of node of a query plan.
class QppNet {
 public:
  using Sample = QueryPlan;
  static Sample read(const Json& sample) { return read_plan(sample); }

  explicit QppNet(ParameterSet& parameters) : nets_(QueryPlan::kKinds) {
    for (std::size_t kind = 0; kind < nets_.size(); ++kind) {
      Index inputs = QueryPlan::kFeatures + 2 * kState;
      for (const Index outputs : {Index{128}, Index{128}, Index{128}, kState}) {
        nets_[kind].emplace_back(parameters, numbered("layer", 4 * kind + nets_[kind].size()),
                                 std::exchange(inputs, outputs), outputs);
      }
    }
  }

  Expr loss(Graph& graph, const QueryPlan& plan) const {
    std::vector<Expr> states;
    states.reserve(plan.size() + 1);
    states.push_back(graph.zeros(kState));
    for (std::size_t node = 0; node < plan.size(); ++node) {
      const std::vector<Linear>& net = nets_[plan.kinds[node]];
      const Expr x = copse::cat(
          {graph.input(plan.features(node)), states[plan.left(node)], states[plan.right(node)]});
      states.push_back(net[3](relu(net[2](relu(net[1](relu(net[0](x))))))));
    }
    return squared_error(select(states.back(), 0, 0), plan.cost);
  }

 private:
  static constexpr Index kState = 32;

  std::vector<std::vector<Linear>> nets_;
};

/// One layer, on samples that need no batching.
class OneLayer {
 public:
  using Sample = std::vector<float>;
  static Sample read(const Json& sample) { return sample.at("rows"); }

  explicit OneLayer(ParameterSet& parameters) : layer_(parameters, "layer", kWidth, kWidth) {}
  Expr loss(Graph& graph, const Sample& rows) const {
    return mean(layer_(graph.input(rows, {std::ssize(rows) / kWidth, kWidth})));
  }

 private:
  static constexpr Index kWidth = 64;

  Linear layer_;
};

template <class Model>
class WithSamples final : public MatrixWorkload {
 public:
  explicit WithSamples(ParameterSet& parameters) : model_(parameters) {}

  void add_sample(const Json& sample) override { samples_.push_back(Model::read(sample)); }
  Expr loss(Graph& graph, std::size_t sample) const override {
    return model_.loss(graph, samples_[sample]);
  }

 private:
  Model model_;
  std::vector<typename Model::Sample> samples_;
};

}  // namespace

std::unique_ptr<MatrixWorkload> make_matrix_workload(std::string_view name,
                                                     ParameterSet& parameters) {
  if (name == "gin") return std::make_unique<WithSamples<Gin>>(parameters);
  if (name == "gin-by-atom") return std::make_unique<WithSamples<GinByAtom>>(parameters);
  if (name == "qppnet") return std::make_unique<WithSamples<QppNet>>(parameters);
  if (name == "gat") return std::make_unique<WithSamples<Gat>>(parameters);
  if (name == "d-mpnn") return std::make_unique<WithSamples<Dmpnn>>(parameters);
  if (name == "transformer") return std::make_unique<WithSamples<Transformer>>(parameters);
  if (name == "tree-convolution") return std::make_unique<WithSamples<TreeConvolution>>(parameters);
  if (name == "linear") return std::make_unique<WithSamples<OneLayer>>(parameters);
  throw std::invalid_argument("there is no workload '" + std::string(name) + "'");
}

}  // namespace bench
