#include "bench/matrix_workloads.h"

#include <array>
#include <cmath>
#include <map>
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

std::vector<Expr> embed_atoms(Graph& graph, const Linear& embed, const Molecule& molecule) {
  std::vector<Expr> x(molecule.atom_count());
  for (std::size_t atom = 0; atom < x.size(); ++atom) {
    x[atom] =
        embed(graph.input(std::span(molecule.atoms).subspan(atom * kAtomFeatures, kAtomFeatures)));
  }
  return x;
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
    std::vector<Expr> x = embed_atoms(graph, embed_, molecule), next(x.size()), terms;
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

 protected:
  static constexpr Index kWidth = 64, kHeads = 4;
  struct Layer {
    Linear project;
    copse::Parameter from, to, bias;
  };

  Linear embed_;
  Head head_;
  std::vector<Layer> layers_;
};

/// The same network with a vector for each atom and each edge.
class GatByAtom : Gat {
 public:
  using Sample = GinByAtom::Sample;
  static Sample read(const Json& json) {
    Sample sample = GinByAtom::read(json);
    for (Index atom = 0; atom < sample.molecule.atom_count(); ++atom) {
      sample.neighbours[atom].push_back(atom);
    }
    return sample;
  }

  using Gat::Gat;

  Expr loss(Graph& graph, const Sample& sample) const {
    const auto& [molecule, neighbours] = sample;
    std::vector<Expr> x = embed_atoms(graph, embed_, molecule), terms;
    std::vector<Expr> heads(x.size()), sent(x.size());
    for (const auto& [project, from, to, bias] : layers_) {
      for (std::size_t atom = 0; atom < x.size(); ++atom) {
        heads[atom] = reshape(project(x[atom]), {kHeads, kWidth / kHeads});
        sent[atom] = sum(heads[atom] * graph.parameter(from), -1);
      }
      for (std::size_t atom = 0; atom < x.size(); ++atom) {
        const Expr received = sum(heads[atom] * graph.parameter(to), -1);
        terms.clear();
        for (const Index other : neighbours[atom]) {
          terms.push_back(leaky_relu(sent[other] + received, 0.2));
        }
        terms = copse::softmax(terms);
        for (std::size_t i = 0; i < terms.size(); ++i) {
          terms[i] = heads[neighbours[atom][i]] * unsqueeze(terms[i], -1);
        }
        x[atom] = elu(flatten(copse::sum(terms)) + graph.parameter(bias));
      }
    }
    return squared_error(head_.second(relu(head_.first(copse::mean(x)))), molecule.property);
  }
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
  friend class TransformerByWord;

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

/// The same network with a vector for each word.
class TransformerByWord {
 public:
  using Sample = Transformer::Sample;
  static Sample read(const Json& sample) { return Transformer::read(sample); }

  explicit TransformerByWord(ParameterSet& parameters) : model_(parameters) {
    std::map<std::string, copse::Parameter> named;
    for (const copse::Parameter& each : parameters) named.emplace(each.name(), each);
    for (const std::string layer : {"layer0.", "layer1."}) {
      const auto pair = [&](const std::string& part) {
        return Affine{named.at(layer + part + "weight"), named.at(layer + part + "bias")};
      };
      layers_.push_back({pair("self_attn.in_proj_"), pair("self_attn.out_proj."), pair("linear1."),
                         pair("linear2."), pair("norm1."), pair("norm2.")});
    }
  }

  Expr loss(Graph& graph, const Sample& pair) const {
    const Expr u = encode(graph, pair.first), v = encode(graph, pair.second);
    return cross_entropy(model_.classifier_(copse::cat({u, v, u * v})), pair.label);
  }

 private:
  static constexpr Index kHeads = 4, kDepth = Transformer::kWidth / kHeads;
  struct Affine {
    Expr operator()(Expr x) const { return linear(x, weight, bias); }
    Expr norm(Expr x) const {
      return layer_norm(x, x.shape(), x.graph().parameter(weight), x.graph().parameter(bias));
    }

    copse::Parameter weight, bias;
  };
  struct Layer {
    Affine in, out, widen, narrow, first, second;
  };

  Expr encode(Graph& graph, const std::vector<Index>& words) const {
    std::vector<Expr> x, terms(words.size());
    x.reserve(words.size());
    for (const Index word : words) {
      x.push_back(model_.words_(graph, word) + model_.positions_(graph, std::ssize(x)));
    }
    std::vector<std::array<Expr, 3>> parts(x.size());  // The query, the key and the value.
    for (const auto& [in, out, widen, narrow, first, second] : layers_) {
      for (std::size_t i = 0; i < x.size(); ++i) {
        parts[i] = copse::split<3>(in(x[i]));
        for (Expr& part : parts[i]) part = reshape(part, {kHeads, kDepth});
      }
      for (std::size_t i = 0; i < x.size(); ++i) {
        for (std::size_t j = 0; j < x.size(); ++j) {
          terms[j] = sum(parts[i][0] * parts[j][1], -1, true) / std::sqrt(kDepth);
        }
        terms = copse::softmax(terms);
        for (std::size_t j = 0; j < x.size(); ++j) terms[j] *= parts[j][2];
        const Expr y = first.norm(x[i] + out(flatten(copse::sum(terms))));
        x[i] = second.norm(y + narrow(gelu(widen(y))));
      }
    }
    return copse::mean(x);
  }

  Transformer model_;
  std::vector<Layer> layers_;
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

/// A net of the same size with each layer's weights in one table, by the kind of node.
class QppNetByTable {
 public:
  using Sample = QueryPlan;
  static Sample read(const Json& sample) { return read_plan(sample); }

  explicit QppNetByTable(ParameterSet& parameters) {
    const auto add = [&](const char* name, const copse::Shape& shape) {
      return parameters.add(numbered(name, layers_.size()), shape, copse::init::uniform(0.1F));
    };
    Index inputs = QueryPlan::kFeatures + 2 * kState;
    for (const Index outputs : {Index{128}, Index{128}, Index{128}, kState}) {
      layers_.push_back(
          {add("weights", {QueryPlan::kKinds, outputs, std::exchange(inputs, outputs)}),
           add("biases", {QueryPlan::kKinds, outputs})});
    }
  }

  Expr loss(Graph& graph, const QueryPlan& plan) const {
    std::vector<Expr> states{graph.zeros(kState)};
    for (std::size_t node = 0; node < plan.size(); ++node) {
      const Index kind = plan.kinds[node];
      Expr x = copse::cat(
          {graph.input(plan.features(node)), states[plan.left(node)], states[plan.right(node)]});
      for (const auto& layer : layers_) {
        x = matmul(graph.lookup(layer[0], kind), x) + graph.lookup(layer[1], kind);
        if (&layer != &layers_.back()) x = relu(x);
      }
      states.push_back(x);
    }
    return squared_error(select(states.back(), 0, 0), plan.cost);
  }

 private:
  static constexpr Index kState = 32;

  std::vector<std::array<copse::Parameter, 2>> layers_;  // The weights and the biases.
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
  if (name == "gat-by-atom") return std::make_unique<WithSamples<GatByAtom>>(parameters);
  if (name == "qppnet-by-table") return std::make_unique<WithSamples<QppNetByTable>>(parameters);
  if (name == "transformer-by-word") {
    return std::make_unique<WithSamples<TransformerByWord>>(parameters);
  }
  if (name == "d-mpnn") return std::make_unique<WithSamples<Dmpnn>>(parameters);
  if (name == "transformer") return std::make_unique<WithSamples<Transformer>>(parameters);
  if (name == "tree-convolution") return std::make_unique<WithSamples<TreeConvolution>>(parameters);
  if (name == "linear") return std::make_unique<WithSamples<OneLayer>>(parameters);
  throw std::invalid_argument("there is no workload '" + std::string(name) + "'");
}

}  // namespace bench
