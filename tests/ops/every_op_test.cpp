#include <set>

#include <doctest/doctest.h>

#include "ops/op.h"
#include "runtime/tape.h"
#include "tests/ops/op_cases.h"

namespace copse {
namespace {

constexpr Index kSamples = 5;

/// A case over several samples, whose operands are rows of tables and so have gradients.
class Trial {
 public:
  explicit Trial(const OpCase& op) : op_(op) {
    for (const Shape& shape : op.operands) {
      std::vector<Index> extents{kSamples};
      extents.insert(extents.end(), shape.extents().begin(), shape.extents().end());
      Tensor values = random_tensor(Shape(extents), tables_.size());
      for (float& value : values.values()) {
        value = op.positive ? std::abs(value) + 0.5F : value + std::copysign(0.5F, value);
      }
      tables_.push_back(parameters.add({std::to_string(tables_.size()), values}));
    }
  }

  std::vector<Expr> record(Graph& graph) const {
    graph.set_random_step(0);
    std::vector<Expr> results;
    for (std::uint32_t sample = 0; sample < kSamples; ++sample) {
      graph.begin_sample(sample);
      OpArguments arguments{graph, {}, sample, layer_};
      for (const Parameter& table : tables_) arguments.x.push_back(graph.lookup(table, sample));
      results.push_back(op_.record(arguments));
    }
    return results;
  }

  std::vector<Tensor> values(Executor& executor) const {
    Graph graph(executor);
    return graph.infer(record(graph));
  }

  /// The gradients of `loss`.
  std::vector<Tensor> gradients(Executor& executor) const {
    Graph graph(executor);
    std::vector<Expr> terms;
    for (const Expr y : record(graph)) {
      terms.push_back(sum(y * graph.input(upstream(y.shape(), terms.size()))));
    }
    sum(terms).backward();
    return take_gradients(parameters);
  }

  double loss(Executor& executor) const {
    double total = 0;
    std::size_t sample = 0;
    for (const Tensor& y : values(executor)) {
      const Tensor weights = upstream(y.shape(), sample++);
      for (Index i = 0; i < y.size(); ++i) total += double{y[i]} * weights[i];
    }
    return total;
  }

  ParameterSet parameters;

 private:
  static Tensor upstream(const Shape& shape, std::size_t sample) {
    return random_tensor(shape, 100 + sample);
  }

  const OpCase& op_;
  Linear layer_{parameters, "layer", 19, 53};
  std::vector<Parameter> tables_;
};

Tensor finite_differences(const Trial& trial, Parameter parameter, Executor& executor) {
  constexpr float kStep = 1.0F / 256;
  const Tensor original = parameter.value();
  const auto loss_at = [&](Index i, float step) {
    Tensor moved = original;
    moved.values()[i] += step;
    parameter.assign(moved);
    return trial.loss(executor);
  };
  Tensor slopes(original.shape());
  for (Index i = 0; i < original.size(); ++i) {
    slopes.values()[i] = static_cast<float>((loss_at(i, kStep) - loss_at(i, -kStep)) / (2 * kStep));
  }
  parameter.assign(original);
  return slopes;
}

}  // namespace

TEST_CASE("every op that can be recorded has a case") {
  Executor executor;
  std::set<detail::Op> covered;
  for (const OpCase& op : op_cases()) {
    Graph graph(executor);
    const detail::Tape& tape = detail::Tape::of(Trial(op).record(graph).back(), "test");
    for (const detail::Signature& signature : tape.signatures()) covered.insert(signature.op);
  }
  for (const detail::OpInfo& op : detail::kOps) {
    INFO(std::string(op.name));
    CHECK(covered.contains(op.op) == detail::is_recorded(op.op));
  }
}

TEST_CASE("every op matches the reference on every instruction set") {
  Executor oracle(oracle_options());
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    for (const OpCase& op : op_cases()) {
      INFO(op.name, " on kernel set ", kernels);
      const Trial trial(op);
      CHECK(error(trial.values(executor), trial.values(oracle)) < 1e-6);
      CHECK(error(trial.gradients(executor), trial.gradients(oracle)) < 1e-6);
    }
  }
}

TEST_CASE("every op has the same bits batched and alone") {
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor alone({.kernels = kernels, .policy = Policy::none});
    for (const bool fusion : {false, true}) {
      Executor batched({.kernels = kernels, .fusion = fusion});
      for (const OpCase& op : op_cases()) {
        INFO(op.name, " on kernel set ", kernels);
        const Trial trial(op);
        CHECK(same_bits(trial.values(batched), trial.values(alone)));
      }
    }
  }
}

TEST_CASE("every op batches, whatever its samples' data") {
  for (const OpCase& op : op_cases()) {
    Executor executor;
    Trial(op).values(executor);
    REQUIRE(executor.profile().kernels > 0);
    for (const OpProfile& recorded : executor.profile().ops) {
      INFO(op.name, ": ", recorded.name);
      CHECK(recorded.nodes == kSamples * recorded.buckets);
    }
  }
}

TEST_CASE("every op's gradient matches finite differences") {
  Executor executor;
  Executor reference({.kernels = KernelSet::reference});
  for (const OpCase& op : op_cases()) {
    const Trial trial(op);
    const std::vector<Tensor> gradients = trial.gradients(executor);
    auto gradient = gradients.begin();
    for (const Parameter& parameter : trial.parameters) {
      INFO(op.name, ": parameter ", parameter.name());
      CHECK(error(*gradient++, finite_differences(trial, parameter, reference)) < 1e-3);
    }
  }
}

}  // namespace copse
