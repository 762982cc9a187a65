#include <doctest/doctest.h>

#include "tests/nn/fixture.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

constexpr Index kWords = 9, kEmbed = 7, kHidden = 5, kLabels = 4;

LstmState apply(const BinaryTreeLstm& cell, Expr x, std::span<const LstmState> children) {
  return children.empty() ? cell.leaf(x) : cell.inner(children[0], children[1]);
}

LstmState apply(const ChildSumTreeLstm& cell, Expr x, std::span<const LstmState> children) {
  return cell(x, children);
}

/// A model over trees in the fixtures' JSON form.
template <class Cell>
struct Model {
  LstmState encode(Graph& graph, const Json& node) {
    std::vector<LstmState> children;
    for (const Json& child : node.at("children")) children.push_back(encode(graph, child));
    const Expr x = node.contains("word") ? embedding(graph, node["word"]) : graph.zeros({kEmbed});
    const LstmState state = apply(cell, x, children);
    logits.push_back(classifier(state.h));
    if (node.contains("label")) losses.push_back(cross_entropy(logits.back(), node["label"]));
    return state;
  }

  ParameterSet parameters;
  Embedding embedding{parameters, "embedding", kWords, kEmbed, init::uniform(1)};
  Cell cell{parameters, kEmbed, kHidden};
  Linear classifier{parameters, "classifier", kHidden, kLabels};
  std::vector<Expr> logits, losses;
};

template <class Cell>
void check_against_pytorch(const Json& fixture, const ExecutorOptions& options) {
  Model<Cell> model;
  TensorMap weights;
  for (const auto& weight : fixture.at("weights").items()) {
    weights[weight.key()] = to_tensor(weight.value());
  }
  model.parameters.load(weights);

  Executor executor(options);
  Graph graph(executor);
  for (const Json& tree : fixture.at("trees")) model.encode(graph, tree);
  const Expr loss = sum(model.losses) / static_cast<float>(fixture.at("trees").size());
  loss.backward();

  std::vector<Tensor> logits;
  for (const Json& tree : fixture.at("logits")) {
    for (const Json& node : tree) logits.push_back(to_tensor({kLabels}, node));
  }
  CHECK(error(values_of(model.logits), logits) < 1e-6);
  CHECK(loss.item() == doctest::Approx(fixture.at("loss").get<double>()).epsilon(1e-6));
  for (const Parameter& parameter : model.parameters) {
    INFO(parameter.name());
    const Tensor expected = to_tensor(parameter.shape(), fixture["gradients"].at(parameter.name()));
    CHECK(error(parameter.grad(), expected) < 1e-6);
  }
}

Json leaf(Index word) { return {{"word", word}, {"children", Json::array()}}; }
Json node(const std::vector<Json>& children) { return {{"children", children}}; }

template <class Cell>
float change_by_mirroring() {
  Model<Cell> model;
  Executor executor;
  Graph graph(executor);
  return error(model.encode(graph, node({leaf(1), node({leaf(2), leaf(3)})})).h.value(),
               model.encode(graph, node({node({leaf(3), leaf(2)}), leaf(1)})).h.value());
}

}  // namespace

TEST_CASE("both tree-LSTMs match PyTorch in float64") {
  const Json binary = read_fixture("binary");
  const Json child_sum = read_fixture("child_sum");
  std::vector<KernelSet> kernel_sets = tuned_kernel_sets();
  kernel_sets.push_back(KernelSet::reference);
  for (const KernelSet kernels : kernel_sets) {
    for (const Policy policy : kPolicies) {
      INFO("kernel set ", kernels, ", policy ", policy);
      check_against_pytorch<BinaryTreeLstm>(binary, {.kernels = kernels, .policy = policy});
      check_against_pytorch<ChildSumTreeLstm>(child_sum, {.kernels = kernels, .policy = policy});
    }
  }
}

TEST_CASE("mirroring a tree changes the binary model's result and not child-sum's") {
  CHECK(change_by_mirroring<BinaryTreeLstm>() > 1e-3);
  CHECK(change_by_mirroring<ChildSumTreeLstm>() == 0);
}

TEST_CASE("child-sum batches nodes with 0 to 150 children") {
  const auto run = [](Executor& executor) {
    Model<ChildSumTreeLstm> model;
    Graph graph(executor);
    std::vector<Expr> roots;
    std::vector<Json> children;
    for (; children.size() <= 150; children.push_back(leaf(std::ssize(children) % kWords))) {
      roots.push_back(model.encode(graph, node(children)).h);
    }
    std::vector<Tensor> results = values_of(roots);
    const Index products = executor.profile().matmul_kernels;
    sum(mean(roots)).backward();
    results.push_back(model.parameters["forget.weight"].grad());
    results.push_back(model.embedding.weight.grad());
    return std::pair(results, products);
  };
  Executor executor;
  Executor oracle(oracle_options());
  const auto [results, products] = run(executor);
  CHECK(error(results, run(oracle).first) < 1e-5);
  CHECK(products == 3);  // One for each weight.
}

}  // namespace copse
