// Scores query plans or a prover's nodes as their authors would by hand: with Eigen, compiled for
// this processor, in buffers that are allocated once. matrix_workloads.cpp and prover.h define the
// models.

#include <chrono>
#include <cmath>
#include <fstream>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <Eigen/Core>

#include "bench/initial_weights.h"
#include "bench/prover.h"
#include "bench/query_plan.h"
#include "bench/worker.h"

namespace bench {
namespace {

using Eigen::Index;
using Eigen::MatrixXf;  // With a column for each node.
using Eigen::VectorXf;

struct EigenJob {
  std::filesystem::path samples;
  std::string workload = "qppnet", weights = "rows", products = "matrix";
  Proof proof;
};

/// `Order` is that of the weight in memory.
template <int Order>
struct Layer {
  Layer(const std::string& name, Index inputs, Index outputs) {
    using ByRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    weight = ByRows::Map(initial_weights(name + ".weight", outputs * inputs, inputs).data(),
                         outputs, inputs);
    bias = VectorXf::Map(initial_weights(name + ".bias", outputs, outputs).data(), outputs);
  }

  template <class Input, class Output>
  void apply(const Input& x, Output&& y) const {
    y.colwise() = bias;
    y.noalias() += weight * x;
  }

  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Order> weight;
  VectorXf bias;
};

auto features(const QueryPlan& plan, Index node) {
  return VectorXf::Map(plan.features(node).data(), QueryPlan::kFeatures);
}

/// Makes room for some columns, and never gives it back.
void make_room(MatrixXf& matrix, Index rows, Index columns) {
  if (matrix.cols() < columns) matrix.setZero(rows, columns);
}

template <int Order>
class QppNet {
 public:
  QppNet() {
    for (Index i = 0; i < 4 * QueryPlan::kKinds; ++i) {
      layers_.emplace_back("layer" + std::to_string(i), i % 4 == 0 ? input_.size() : kHidden,
                           i % 4 == 3 ? kState : kHidden);
    }
  }

  float operator()(const QueryPlan& plan) {
    const Index nodes = std::ssize(plan);
    make_room(states_, kState, nodes + 1);
    for (Index node = 0; node < nodes; ++node) {
      const Layer<Order>* net = &layers_[4 * plan.kinds[node]];
      input_ << features(plan, node), states_.col(plan.left(node)), states_.col(plan.right(node));
      for (int i = 0; i < 3; ++i) {
        net[i].apply(i == 0 ? input_ : hidden_, sums_);
        hidden_ = sums_.cwiseMax(0);
      }
      net[3].apply(hidden_, states_.col(node + 1));
    }
    return states_(0, nodes);
  }

 private:
  static constexpr Index kState = 32, kHidden = 128;

  std::vector<Layer<Order>> layers_;
  MatrixXf states_;
  VectorXf input_ = VectorXf(QueryPlan::kFeatures + 2 * kState);
  VectorXf sums_ = VectorXf(kHidden), hidden_ = sums_;
};

template <int Order>
class TreeConvolution {
 public:
  explicit TreeConvolution(bool by_vectors) : by_vectors_(by_vectors) {
    for (Index inputs = QueryPlan::kFeatures; const Index outputs : {256, 128, 64}) {
      stages_.push_back({{"convolution" + std::to_string(stages_.size()),
                          3 * std::exchange(inputs, outputs), outputs}});
    }
  }

  float operator()(const QueryPlan& plan) {
    const Index nodes = std::ssize(plan);
    make_room(input_, QueryPlan::kFeatures, nodes + 1);
    input_.middleCols(1, nodes) = MatrixXf::Map(plan.rows.data(), QueryPlan::kFeatures, nodes);
    const MatrixXf* x = &input_;
    for (auto& [layer, triples, output] : stages_) {
      make_room(triples, layer.weight.cols(), nodes);
      make_room(output, layer.weight.rows(), nodes + 1);
      for (Index node = 0; node < nodes; ++node) {
        triples.col(node) << x->col(node + 1), x->col(plan.left(node)), x->col(plan.right(node));
        if (by_vectors_) layer.apply(triples.col(node), output.col(node + 1));
      }
      if (!by_vectors_) layer.apply(triples.leftCols(nodes), output.middleCols(1, nodes));
      auto y = Eigen::ArrayXf::Map(&output(0, 1), nodes * output.rows());
      y -= y.mean();
      y /= std::sqrt(y.square().sum() / static_cast<float>(y.size() - 1) + 1e-5F);
      y = y.max(kSlope * y);
      x = &output;
    }
    pooled_ = x->col(1);
    for (Index node = 2; node <= nodes; ++node) pooled_ = pooled_.cwiseMax(x->col(node));
    head_.apply(pooled_, hidden_);
    return regressor_.weight.row(0).dot(hidden_.cwiseMax(kSlope * hidden_)) + regressor_.bias[0];
  }

 private:
  static constexpr float kSlope = 0.01F;
  /// An output has a first column of zeros, which stands for a missing child.
  struct Stage {
    Layer<Order> layer;
    MatrixXf triples, output;
  };

  bool by_vectors_;
  std::vector<Stage> stages_;
  Layer<Order> head_{"head", 64, 32}, regressor_{"regressor", 32, 1};
  MatrixXf input_;
  VectorXf pooled_, hidden_ = VectorXf(32);
};

/// All states are the columns of one array, which a node's id indexes.
template <int Order>
Pass make_prover(const Proof& proof) {
  constexpr Index kState = Proof::kState;
  const auto of_norm = [](const char* name) -> Eigen::ArrayXf {
    return Eigen::ArrayXf::Map(initial_weights(name, kState, kState).data(), kState);
  };
  return [=, first = Layer<Order>("first", 3 * kState, Proof::kHidden),
          second = Layer<Order>("second", Proof::kHidden, kState), gain = of_norm("norm.weight"),
          shift = of_norm("norm.bias")] {
    Eigen::Matrix<float, kState, Eigen::Dynamic> states(kState, Proof::kAxioms + proof.nodes);
    MatrixXf inputs(3 * kState, proof.batch), hidden(Proof::kHidden, proof.batch);
    const auto of = [&](Index node) { return VectorXf::Map(proof.features(node).data(), kState); };
    for (Index node = 0; node < Proof::kAxioms; ++node) states.col(node) = of(node);
    return proof.run_pass([&](Index known, std::span<float> scores) {
      for (Index i = 0; i < proof.batch; ++i) {
        inputs.col(i) << of(known + i), states.col(Proof::parent(known + i, 0, known)),
            states.col(Proof::parent(known + i, 1, known));
      }
      first.apply(inputs, hidden);
      hidden = hidden.cwiseMax(0);
      second.apply(hidden, states.middleCols(known, proof.batch));
      for (Index i = 0; i < proof.batch; ++i) {
        auto y = states.col(known + i).array();
        y -= y.mean();
        y = y * (1 / std::sqrt(y.square().mean() + 1e-5F)) * gain + shift;
        scores[i] = y[0];
      }
    });
  };
}

using Model = std::function<float(const QueryPlan&)>;

template <int Order>
Model make_model(const EigenJob& job) {
  if (job.workload == "qppnet") return QppNet<Order>();
  return TreeConvolution<Order>(job.products == "vectors");
}

nlohmann::json run_pass(const Model& model, const std::vector<QueryPlan>& plans) {
  double loss = 0;
  const auto start = std::chrono::steady_clock::now();
  for (const QueryPlan& plan : plans) {
    const float error = model(plan) - plan.cost;
    loss += error * error;
  }
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  return {{"samples", plans.size()},
          {"batches", plans.size()},
          {"loss", loss / static_cast<double>(plans.size())},
          {"seconds", {{"wall", wall.count()}}}};
}

int run(int argc, char** argv) {
  EigenJob job;
  CLI::App app{"Times a small model in Eigen, one pass per line of input."};
  app.add_option("--samples", job.samples, "Query plans, as JSON Lines")->check(CLI::ExistingFile);
  app.add_option("--workload", job.workload)
      ->check(CLI::IsMember({"qppnet", "tree-convolution", "prover"}));
  app.add_option("--count", job.proof.nodes, "The prover's nodes")->check(CLI::PositiveNumber);
  app.add_option("--batch", job.proof.batch, "How many arrive at a time")
      ->check(CLI::PositiveNumber);
  app.add_option("--weights", job.weights, "Their order in memory")
      ->check(CLI::IsMember({"rows", "columns"}));
  app.add_option("--products", job.products, "One for a whole plan, or one for each node")
      ->check(CLI::IsMember({"matrix", "vectors"}));
  return serve_passes(app, argc, argv, [&]() -> Pass {
    if (job.workload == "prover") {
      return job.weights == "rows" ? make_prover<Eigen::RowMajor>(job.proof)
                                   : make_prover<Eigen::ColMajor>(job.proof);
    }
    std::vector<QueryPlan> plans;
    std::ifstream file(job.samples);
    for (std::string line; std::getline(file, line);) {
      plans.push_back(read_plan(nlohmann::json::parse(line)));
    }
    const Model model =
        job.weights == "rows" ? make_model<Eigen::RowMajor>(job) : make_model<Eigen::ColMajor>(job);
    return [model, plans] { return run_pass(model, plans); };
  });
}

}  // namespace
}  // namespace bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring an option would escape.
int main(int argc, char** argv) { return bench::run(argc, argv); }
