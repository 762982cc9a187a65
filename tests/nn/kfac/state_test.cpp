// What K-FAC holds: listing it, saving it and loading it.

#include "nn/kfac/weights.h"
#include "runtime/support/access.h"
#include "tests/nn/kfac/layer.h"
#include "tests/support/files.h"
#include "tests/support/forest.h"

namespace copse {
namespace {

using Owners = KfacOptions::Owners;

struct Gru {
  ParameterSet parameters;
  GruCell cell{parameters, "gru", 2, 3};
  Executor executor;
  Kfac kfac;

  explicit Gru(const KfacOptions& options) : kfac(executor, parameters, options) {}

  std::vector<Tensor> step() {
    Graph graph(executor);
    sum(cell(graph.input({1, 2}), cell(graph.input({3, -1}), graph.input({1, 0, 1})))).backward();
    kfac.precondition(1, 1);
    return take_gradients(parameters);
  }
};

/// The elements of the statistics, of the inverses and of all matrices, and how many those are.
std::vector<Index> sizes(const Kfac& kfac) {
  std::vector<Index> totals(4);
  for (const KfacBlock& block : kfac.blocks()) {
    std::size_t elements = 0;
    for (const auto& [name, rows, columns] : block.matrices) {
      totals[0] += name.ends_with(".statistic") ? rows * columns : 0;
      totals[1] += name.ends_with(".inverse") ? rows * columns : 0;
      totals[2] += rows * columns;
      ++totals[3];
      elements += rows * columns;
    }
    CHECK(block.bytes > elements * sizeof(double));
  }
  return totals;
}

TEST_CASE("a block lists its matrices") {
  Layer layer(2, 2, {});
  layer.adds_bias = true;
  layer.step(random_uses(2, 2, 2));
  CHECK(sizes(layer.kfac) == std::vector<Index>{9, 13, 35, 6});
  Gru gru({.biases = false});
  gru.step();
  CHECK(sizes(gru.kfac) == std::vector<Index>{45, 67, 179, 24});
  Gru whole({.biases = false, .per_gate = false, .gates = {{"gru.weight_hh", 9}}});
  whole.step();
  CHECK(sizes(whole.kfac)[1] == 4 + 81 + 9 + 9);
}

TEST_CASE("layers are dealt to their owners") {
  ParameterSet parameters;
  const Linear a(parameters, "a", 1, 1);
  const GruCell b(parameters, "b", 1, 1);
  const Linear c(parameters, "c", 1, 1), d(parameters, "d", 1, 1);
  const GruCell e(parameters, "e", 1, 1);
  const auto owners = [&](Owners strategy) {
    std::string digits;
    for (const auto& weight : detail::kfac::choose_weights(parameters, {.owners = strategy}, 2)) {
      if (weight.is_matrix()) digits += std::to_string(weight.owner);
    }
    return digits;
  };
  CHECK(owners(Owners::all) == "0110100");  // A GRU has two matrices.
  CHECK(owners(Owners::each) == "0001011");
  CHECK(owners(Owners::root) == "0000000");
}

TEST_CASE("blocks write and read their inverses at an offset") {
  const Gru gru({});
  Doubles flat(72), copy(72);
  for (std::size_t i = 5; i < flat.size(); ++i) flat[i] = static_cast<double>(i);
  std::size_t read = 5, written = 5;
  for (const char* name : {"gru.weight_ih", "gru.weight_hh"}) {
    detail::kfac::Block block(*detail::state_of(gru.parameters[name]), nullptr,
                              detail::UseKind::product, 3, 9);
    read = block.read_inverses(flat, read);
    written = block.write_inverses(copy, written);
  }
  CHECK(read == 72);
  CHECK(written == 72);
  CHECK(copy == flat);
}

TEST_CASE("imported inverses give the same bits") {
  Gru source({}), fresh({.input_damping = {5}});
  const std::vector<Tensor> expected = source.step();
  fresh.kfac.load_inverses(source.kfac.inverses());
  CHECK(same_bits(fresh.step(), expected));
}

TEST_CASE("training resumed from a checkpoint at any step has the bits of an uninterrupted run") {
  const TempDir directory;
  for (const Index delay : {0, 2}) {
    const auto train = [&](int stint, int threads) {
      const TestModel model(6);
      Executor executor({.threads = threads});
      Optimizer optimizer(executor, model.parameters, Sgd{Kfac::kLearningRate});
      for (int step = 0; step < 12;) {
        Kfac kfac(
            executor, model.parameters,
            {.input_damping = {1, 0.1}, .last_interval = 3, .interval_steps = 6, .delay = delay});
        if (step > 0) kfac.load(load_checkpoint(directory / "kfac").tensors);
        for (const int end = step + stint; step < end; ++step) {
          Graph graph(executor);
          model.loss(graph, random_forest(3, 20, step)).backward();
          kfac.precondition(3, Kfac::kLearningRate);
          optimizer.step();
        }
        save_checkpoint(directory / "kfac", {kfac.state()});
      }
      return std::pair(model.parameters.state(), read_file(directory / "kfac"));
    };
    const auto [resumed_weights, resumed_file] = train(1, 2);
    const auto [weights, file] = train(12, 1);
    CHECK(resumed_weights == weights);
    CHECK(resumed_file == file);
  }
}

TEST_CASE("a state keeps each weight's bias, though others come to take part") {
  Gru saved({.excluded = {"gru.weight_hh", "gru.bias_hh"}}), loaded({});
  saved.step();
  loaded.kfac.load(saved.kfac.state());
  CHECK(loaded.kfac.blocks().at(0).bias == "gru.bias_ih");
}

TEST_CASE("after a resume with a shorter delay, newer inverses are not held up") {
  Gru slow({.delay = 5}), prompt({});
  slow.step();
  prompt.kfac.load(slow.kfac.state());
  prompt.step();
  CHECK(prompt.kfac.state().contains("gru.weight_ih.inverses"));
  CHECK_FALSE(prompt.kfac.state().contains("gru.weight_ih.inverses.5"));
}

TEST_CASE("a state that does not fit is refused, and changes nothing") {
  Gru gru({});
  gru.step();
  const TensorMap good = gru.kfac.state();
  const auto load_with = [&](const std::string& name, const Tensor& tensor) {
    TensorMap state = good;
    state[name] = tensor;
    gru.kfac.load(state);
  };
  CHECK_FAILS(gru.kfac.load({}), "'step' [] is missing");
  CHECK_FAILS(load_with("other", Tensor()), "'other' is extra");
  CHECK_FAILS(load_with("step", Tensor()), "'step' is float32, expected int64");
  CHECK_FAILS(load_with("step", Tensor({}, std::vector<Index>{-1})), "-1 is not a step");
  CHECK_FAILS(load_with("gru.weight_ih.layout", Tensor({3}, std::vector<Index>{3, 1, 1})),
              "is not a layout");
  CHECK_FAILS(Gru({.excluded = {"gru.bias_hh"}}).kfac.load(good), "has shape [43], expected [36]");
  CHECK_FAILS(load_with("gru.weight_ih.error1.average", Tensor({3, 3}, Doubles(9, kNaN))),
              "is not finite");
  CHECK_FAILS(gru.kfac.load_inverses({}), "not for the way in which 'gru.weight_hh' is used");
  CHECK(gru.kfac.state() == good);
}

}  // namespace
}  // namespace copse
