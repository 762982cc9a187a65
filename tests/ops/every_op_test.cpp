// Checks every case of `fixtures/cases.py` in every way.

#include <set>
#include <sstream>

#include <doctest/doctest.h>

#include "runtime/ir/op.h"
#include "runtime/tape/recorder.h"
#include "tests/ops/op_trial.h"
#include "tests/support/files.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

/// The names of a header's free functions, but for operators. Their lines are not indented.
std::vector<std::string> functions_in(const std::string& header) {
  std::vector<std::string> names;
  std::istringstream lines(header);
  for (std::string line; std::getline(lines, line);) {
    if (line.find('(') == std::string::npos || line.starts_with(' ') || line.starts_with('/')) {
      continue;
    }
    if (line.starts_with("requires(")) line.erase(0, line.find(')'));
    line.erase(line.find('('));
    const std::string name = line.substr(line.rfind(' ') + 1);
    if (!name.starts_with("operator")) names.push_back(name);
  }
  return names;
}

Index count_steps(const OpCase& op, std::size_t samples, bool fusion, bool backward) {
  Executor executor({.threads = 1, .fusion = fusion});
  Trial trial(executor, op, samples);
  if (backward) {
    trial.gradients();
  } else {
    values_of(trial.results);
  }
  return executor.profile().kernels;
}

}  // namespace

TEST_CASE("every public op has a case") {
  std::set<std::string> keys;
  std::set<std::string> functions;
  for (const OpCase& op : read_op_cases(DType::float32)) {
    keys.insert(op.op);
    functions.insert(op.op.substr(0, op.op.find('/')));
  }
  for (const std::string& key : spelt_ops()) CHECK_MESSAGE(keys.contains(key), key, " has no case");

  const std::string reference = read_file(COPSE_SOURCE_DIR "/docs/reference/operations.md");
  std::size_t declared = 0;
  for (const auto& header :
       std::filesystem::directory_iterator(COPSE_SOURCE_DIR "/include/copse/ops")) {
    for (const std::string& name : functions_in(read_file(header))) {
      CHECK_MESSAGE(functions.contains(name), name, " has no case");
      const auto is_listed = [&](char next) {
        return reference.find('`' + name + next) != std::string::npos;
      };
      CHECK_MESSAGE(std::ranges::any_of(std::string_view("`(<"), is_listed), name,
                    " is not in the reference");
      ++declared;
    }
  }
  CHECK(declared > 100);
}

TEST_CASE("every primitive that can be recorded has a case") {
  Executor executor;
  std::set covered{detail::Op::stored};  // PyTorch has none. See `read_in_many_ways`.
  for (const OpCase& op : read_op_cases(DType::float32)) {
    const Trial trial(executor, op);
    const detail::Tape& tape = detail::Recorder::of(trial.results.back(), "test").tape();
    for (const detail::Signature& signature : tape.signatures) covered.insert(signature.op);
  }
  for (std::uint8_t i = 0; i < detail::kOpCount; ++i) {
    const detail::Op op{i};
    INFO(std::string(detail::info(op).name));
    CHECK(covered.contains(op) == !detail::has_trait(op, detail::kDerived));
  }
}

TEST_CASE("a profile would name every op's nodes as it was written") {
  // What cases record beside their own op, to make its operands or to join its results.
  const std::map<std::string, std::set<std::string>> others{
      {"CustomOp", {"hypotenuse", "to"}},
      {"Graph::full", {"mul"}},
      {"Graph::lookup", {"mul"}},
      {"Graph::lookup/computed", {"abs", "mul"}},
      {"Graph::lookup/ids", {"input", "mul"}},
      {"Graph::parameter", {"mul", "to"}},
      {"NoGrad", {"mul", "slice"}},
      {"Traced", {"add", "index_select", "input", "mul", "tanh"}},
      {"cholesky/of gram", {"mm", "t"}},
      {"detach", {"mul"}},
      {"index_select/of table", {"mul", "parameter"}},
      {"linear/parts", {"cat"}},
      {"matmul/both ways", {"parameter", "tanh", "to"}},
      {"matmul/by transposed weight", {"parameter", "t", "to"}},
      {"matmul/by weight", {"parameter", "to"}},
      {"matmul/of weight", {"parameter", "to"}},
      {"slice/overlapping", {"mul"}},
      {"softmax/list", {"stack"}},
      {"sparse_coo", {"to_dense"}},
      {"split", {"mul"}},
      {"split/columns", {"mul"}},
      {"sum/maybe empty", {"add", "full"}},
      {"with_grad", {"mul"}}};
  Executor executor;
  for (const OpCase& op : in_both_precisions()) {
    Graph graph(executor);
    std::vector<Expr> inputs;
    const OpCase::Sample& sample = op.samples.front();
    for (const Tensor& input : sample.inputs) {
      inputs.push_back(sample.learns[inputs.size()] ? graph.parameter(input)
                                                    : graph.constant(input));
    }
    const detail::Tape& tape = detail::Recorder::of(graph).tape();
    const detail::NodeId first = tape.nodes.end_id();
    record_op(op, 0, inputs);
    for (const detail::NodeId node : detail::IdRange<detail::NodeId>{first, tape.nodes.end_id()}) {
      const std::string name = tape.written_op(node);
      const bool is_own = op.op.substr(0, op.op.find('/')).ends_with(name);
      const bool is_expected =
          is_own || (others.contains(op.op) && others.at(op.op).contains(name));
      CHECK_MESSAGE(is_expected, op.op, " records ", name);
    }
  }
}

TEST_CASE("every op has PyTorch's values and gradients") {
  Executor executor;
  for (const OpCase& op : in_both_precisions()) {
    if (!op.expected) continue;
    INFO(op.label);
    Trial trial(executor, op);
    const Tensor result = values_of(trial.results).front();
    CHECK(result.dtype() == op.expected->dtype);
    check_agree({result}, {op.expected->result}, op.precision);
    check_agree(trial.gradients({op.expected->upstream}), op.expected->gradients, op.precision);
  }
}

TEST_CASE("every op's gradient matches finite differences in float64") {
  Executor executor;
  for (const OpCase& op : read_op_cases(DType::float64)) {
    const OpCase::Sample& sample = op.samples.front();
    std::vector<Tensor> point;
    for (std::size_t i = 0; i < sample.inputs.size(); ++i) {
      if (sample.learns[i]) point.push_back(sample.inputs[i]);
    }
    if (!op.smooth || point.empty()) continue;
    const auto function = [&](std::span<const Expr> leaves) {
      std::vector<Expr> inputs;
      auto leaf = leaves.begin();
      for (const Tensor& input : sample.inputs) {
        inputs.push_back(sample.learns[inputs.size()] ? *leaf++
                                                      : leaves[0].graph().constant(input));
      }
      return record_op(op, 0, inputs);
    };
    const GradcheckResult result =
        gradcheck(executor, function, point, {.absolute = 1e-7, .relative = 1e-6});
    CHECK_MESSAGE(result.mismatch.empty(), op.label, ": ", result.mismatch);
  }
}

TEST_CASE("every op, batched on every instruction set, matches the unbatched reference") {
  Executor oracle(oracle_options());
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor executor({.kernels = kernels});
    for (const OpCase& op : in_both_precisions()) {
      INFO(op.label, " on kernel set ", kernels);
      Trial tuned(executor, op);
      Trial plain(oracle, op);
      check_agree(tuned.gradients(), plain.gradients(), op.precision);
      check_agree(values_of(tuned.results), values_of(plain.results), op.precision);
    }
  }
}

TEST_CASE("every op has the same bits batched and alone") {
  const std::vector<OpCase> cases = read_op_cases(DType::float32);
  for (const KernelSet kernels : tuned_kernel_sets()) {
    Executor alone({.kernels = kernels, .policy = Policy::none});
    for (const bool fusion : {false, true}) {
      Executor batched({.kernels = kernels, .fusion = fusion});
      for (const OpCase& op : cases) {
        INFO(op.label, " on kernel set ", kernels);
        CHECK(
            same_bits(values_of(Trial(batched, op).results), values_of(Trial(alone, op).results)));
      }
    }
  }
}

TEST_CASE("whether its operands batch as rows changes no bit of any op") {
  Executor executor;
  for (const OpCase& op : in_both_precisions()) {
    Trial given(executor, op);
    const std::vector<Tensor> values = values_of(given.results), gradients = given.gradients();
    for (int way = 1; way < kPresentations; ++way) {
      INFO(op.label, ", presented in way ", way);
      Trial tried(executor, op, kSamples, way);
      CHECK(same_bits(values_of(tried.results), values));
      check_agree(tried.gradients(), gradients, op.precision);
    }
  }
}

TEST_CASE("many samples of every op take the steps of one, whatever their data") {
  constexpr std::size_t kMany = 12;
  for (const OpCase& op : read_op_cases(DType::float32)) {
    INFO(op.label);
    const Index of_one = count_steps(op, 1, false, false);
    CHECK(count_steps(op, kMany, false, false) == of_one);
    CHECK(count_steps(op, kMany, true, false) <= of_one);
    // Going back, samples that share a weight or an input add a sum that others do without.
    CHECK(count_steps(op, kMany, false, true) == count_steps(op, 2 * kSamples, false, true));
  }
}

}  // namespace copse
