// Written against release 1.0. It must compile and pass as it is.

#include <algorithm>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

namespace {

using copse::Expr;
using copse::Index;
using copse::LstmState;
using copse::Tensor;

struct Term {
  Index symbol;
  std::vector<Term> arguments;
};

/// Every layer and cell, in one classifier.
struct Model {
  copse::ParameterSet parameters{7};
  copse::Embedding embed{parameters, "embed", 4, 3, copse::init::normal(1)};
  copse::ChildSumTreeLstm any{parameters, 3, 4, "any."};
  copse::BinaryTreeLstm two{parameters, 3, 4, "two."};
  copse::LstmCell lstm{parameters, "lstm", 4, 4};
  copse::GruCell gru{parameters, "gru", 4, 4};
  copse::Linear classify{parameters, "classify", 4, 2};
  std::vector<Term> terms{{0, {{1, {}}, {2, {}}}}, {3, {}}};

  std::vector<Expr> losses(copse::Graph& graph) const {
    std::vector<Expr> all;
    for (std::uint32_t i = 0; i < terms.size(); ++i) {
      graph.begin_sample(i);
      const auto root = copse::fold<LstmState>(
          terms[i], &Term::arguments, [&](const Term& term, std::span<LstmState> children) {
            return any(embed(graph, term.symbol), children);
          });
      const LstmState joined =
          two.inner(root, two.leaf(graph.lookup(embed.weight, terms[i].symbol)));
      const Expr h = gru(lstm(joined.h + joined.c, lstm.initial(graph)).h, gru.initial(graph));
      all.push_back(cross_entropy(classify(h + root.h), i));
    }
    return all;
  }

  /// Returns the last loss as a share of the first.
  double train(copse::Executor& executor, const auto& step) const {
    std::vector<double> history;
    while (history.size() < 60) {
      copse::Graph graph(executor);
      const Expr loss = copse::mean(losses(graph));
      loss.backward();
      history.push_back(loss.item());
      step();
    }
    return history.back() / history.front();
  }
};

TEST_CASE("1.0: parameters") {
  copse::ParameterSet set;
  const copse::Initializer twos = copse::init::constant(2);
  copse::Parameter a = set.add("a", {2}, twos);
  set.add("b", {2, 2}, copse::init::glorot());
  set.add(copse::Parameter("c", copse::init::uniform(1)({3}, 0)));
  CHECK((std::distance(set.begin(), set.end()) == 3 && set["c"].shape() == copse::Shape{3}));

  copse::Executor executor;
  const auto add_gradient = [&] {
    copse::Graph graph(executor);
    sum(graph.parameter(a) * graph.parameter(a) + graph.parameter(set["b"])).backward();
  };
  add_gradient();
  CHECK(a.grad() == Tensor({2}, {8, 8}));
  a.zero_grad();
  CHECK((a.grad()[0] == 0 && set["b"].grad()[0] == 1));
  set.zero_grad();
  CHECK(set["b"].grad()[0] == 0);
  a.set_requires_grad(false);
  add_gradient();
  CHECK((!a.requires_grad() && a.grad()[0] == 0));

  const copse::TensorMap saved = set.state();
  a.assign(Tensor(a.shape()));
  set.load(saved);
  CHECK((a.name() == "a" && a.value()[1] == 2));
}

TEST_CASE("1.0: each optimizer trains a model") {
  const auto check = [](const auto& method) {
    const Model model;
    copse::Executor executor;
    copse::Optimizer optimizer(executor, model.parameters, method,
                               copse::GradientOptions{.clip_norm = 5, .l2 = 1e-4F});
    optimizer.exclude_from_decay(model.classify.bias);
    optimizer.set_learning_rate(method.learning_rate);
    CHECK(model.train(executor, [&] { optimizer.step(); }) < 0.5);
    CHECK(optimizer.gradient_norm() > 0);
    copse::Optimizer resumed(executor, model.parameters, method);
    resumed.load(optimizer.state());
    CHECK(resumed.state() == optimizer.state());
  };
  check(copse::Sgd{.learning_rate = 0.1F, .momentum = 0.9F});
  check(copse::Adagrad{.learning_rate = 0.1F, .epsilon = 1e-10F});
  check(copse::Adam{.learning_rate = 0.03F,
                    .beta1 = 0.9F,
                    .beta2 = 0.999F,
                    .epsilon = 1e-8F,
                    .weight_decay = 0.01F});
}

TEST_CASE("1.0: K-FAC") {
  using Options = copse::KfacOptions;
  const Options usual{.loss = Options::Loss::mean,
                      .estimator = Options::Estimator::expand,
                      .decay = 0.8,
                      .biases = true,
                      .per_gate = true,
                      .gates = {{"classify.weight", 2}},
                      .excluded = {"gru.weight_hh"},
                      .largest_order = 64,
                      .input_damping = {0.1},
                      .error_damping = Options::Damping{.first = 0.2, .last = 0.1},
                      .table_damping = 0.15,
                      .damping_steps = 100,
                      .use_pi = true,
                      .inversion = Options::Inversion::cholesky,
                      .first_interval = 1,
                      .last_interval = 4,
                      .interval_steps = 20,
                      .compute_interval = 1,
                      .delay = 0,
                      .learning_rate_factor = 1,
                      .kl_clip = 0.012,
                      .step_clip = Options::kOff,
                      .owners = Options::Owners::all,
                      .share_preconditioning = false};
  const Options other{.loss = Options::Loss::sum,
                      .estimator = Options::Estimator::reduce,
                      .inversion = Options::Inversion::eigen,
                      .owners = Options::Owners::each};
  for (const Options& options : {usual, other, Options{.owners = Options::Owners::root}}) {
    const Model model;
    copse::Executor executor;
    copse::Optimizer optimizer(executor, model.parameters, copse::Sgd{copse::Kfac::kLearningRate});
    copse::Kfac kfac(executor, model.parameters, options, copse::Communicator());
    const auto step = [&] {
      kfac.precondition(2, copse::Kfac::kLearningRate);
      optimizer.step();
    };
    CHECK(model.train(executor, step) < 0.5);

    const std::vector<copse::KfacBlock> blocks = kfac.blocks();
    const auto block =
        std::ranges::find(blocks, model.classify.weight.name(), &copse::KfacBlock::weight);
    REQUIRE(block != blocks.end());
    CHECK((block->bias == "classify.bias" && block->uses == 2 && !block->partial &&
           block->owner == 0 && block->bytes > 0));
    const copse::KfacBlock::Matrix& matrix = block->matrices.at(0);
    CHECK((!matrix.name.empty() && matrix.rows * matrix.columns > 0));
    const copse::TensorMap state = kfac.state();
    kfac.load_inverses(kfac.inverses());
    kfac.load(state);
    CHECK(kfac.state() == state);
  }
}

TEST_CASE("1.0: data-parallel training") {
  const copse::Communicator ranks;
  std::vector<double> counts{2};
  ranks.sum(counts);
  CHECK((ranks.rank() == 0 && ranks.size() == 1 && ranks.bytes_sent() == 0 && counts[0] == 2));

  const Model model;
  copse::DataParallel parallel(model.parameters, ranks);
  CHECK(parallel.share(std::vector<Index>{3, 1}) == std::vector<Index>{0, 1});
  copse::Executor executor;
  copse::Graph graph(executor);
  const std::vector<Expr> losses = model.losses(graph);
  CHECK(parallel.backward(losses, 2) == doctest::Approx(copse::mean(losses).item()));
  CHECK(model.classify.bias.grad()[0] != 0);
}

}  // namespace
