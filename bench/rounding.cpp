// Prints, as JSON, how far bfloat16 is from float32 at the end of chains of several depths.

#include <cmath>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <copse/copse.h>

namespace bench {
namespace {

using copse::Expr;
using copse::Index;

constexpr Index kWidth = 128, kSamples = 16;

/// Takes an input and a state to the next state. Each has a row for each sample.
using Cell = std::function<copse::LstmState(Expr, const copse::LstmState&)>;

/// The first two forget their state, and so its errors. The residual one keeps it whole.
Cell make_cell(const std::string& name, copse::ParameterSet& parameters) {
  if (name == "LSTM") return copse::LstmCell(parameters, name, kWidth, kWidth);
  const copse::Linear layer(parameters, name, 2 * kWidth, kWidth);
  return [layer, is_residual = name == "residual"](Expr x, const copse::LstmState& state) {
    const Expr h =
        tanh(layer(copse::cat({x, is_residual ? layer_norm(state.h, {kWidth}) : state.h}, 1)));
    return copse::LstmState{is_residual ? state.h + h : h, state.c};
  };
}

struct Outcome {
  std::vector<float> state, gradients;
};

Outcome run_chain(const std::string& name, Index depth, copse::Precision precision) {
  copse::ParameterSet parameters;
  const Cell cell = make_cell(name, parameters);
  copse::Executor executor({.precision = precision});
  copse::Graph graph(executor);
  std::uint64_t seed = 0;
  const auto noise = [&] {
    return graph.constant(copse::init::normal(1)({kSamples, kWidth}, ++seed));
  };
  copse::LstmState state{noise(), noise()};
  for (Index step = 0; step < depth; ++step) state = cell(noise(), state);
  sum(state.h * noise()).backward();

  Outcome outcome{state.h.to_vector()};
  for (const copse::Parameter& parameter : parameters) {
    const std::vector<float> gradient = parameter.grad().values();
    outcome.gradients.insert(outcome.gradients.end(), gradient.begin(), gradient.end());
  }
  return outcome;
}

double relative_error(const std::vector<float>& rough, const std::vector<float>& exact) {
  double difference = 0, norm = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    difference += std::pow(double{rough[i]} - exact[i], 2);
    norm += std::pow(exact[i], 2);
  }
  return std::sqrt(difference / norm);
}

}  // namespace
}  // namespace bench

int main() try {
  using copse::Precision;
  nlohmann::ordered_json errors;
  for (const char* cell : {"LSTM", "tanh", "residual"}) {
    for (const copse::Index depth : {1, 10, 100, 1000}) {
      const bench::Outcome exact = bench::run_chain(cell, depth, Precision::float32);
      const bench::Outcome rough = bench::run_chain(cell, depth, Precision::bfloat16);
      const std::string column = std::to_string(depth);
      errors[cell]["state"][column] = bench::relative_error(rough.state, exact.state);
      errors[cell]["gradients"][column] = bench::relative_error(rough.gradients, exact.gradients);
    }
  }
  std::cout << errors << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
