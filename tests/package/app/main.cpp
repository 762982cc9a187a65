// Saves weights, loads them into a model, and evaluates differently shaped trees as one batch.

#include <cmath>
#include <exception>
#include <iostream>
#include <vector>

#include <copse/copse.h>

namespace {

constexpr float kWeight = 0.5F;
constexpr float kBias = -0.25F;

struct Term {
  float value;
  std::vector<Term> arguments;
};

copse::Expr predict(copse::Graph& graph, const copse::Linear& layer, const Term& term) {
  std::vector<copse::Expr> parts{graph.input({term.value})};
  for (const Term& argument : term.arguments) parts.push_back(predict(graph, layer, argument));
  return tanh(layer(sum(parts)));
}

float predict_by_hand(const Term& term) {
  float total = term.value;
  for (const Term& argument : term.arguments) total += predict_by_hand(argument);
  return std::tanh(kWeight * total + kBias);
}

bool predicts_correctly(const char* weights_file) {
  copse::Checkpoint saved;
  saved.tensors = {{"layer.weight", {{1, 1}, {kWeight}}}, {"layer.bias", {{1}, {kBias}}}};
  copse::save_checkpoint(weights_file, saved);

  copse::ParameterSet parameters;
  const copse::Linear layer(parameters, "layer", 1, 1);
  parameters.load(copse::load_checkpoint(weights_file).tensors);

  const std::vector<Term> terms{
      {2, {}},
      {1, {{-1, {}}, {3, {}}}},
      {0, {{1, {{2, {}}, {-3, {}}, {4, {{-1, {}}}}}}}},
  };
  copse::Executor executor;
  copse::Graph graph(executor);
  std::vector<copse::Expr> roots;
  roots.reserve(terms.size());
  for (const Term& term : terms) roots.push_back(predict(graph, layer, term));
  std::vector<float> results(roots.size());
  graph.infer(roots, results);

  bool correct = true;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const float expected = predict_by_hand(terms[i]);
    std::cout << "got " << results[i] << ", expected " << expected << '\n';
    correct = correct && std::abs(results[i] - expected) < 1e-5F;
  }
  return correct;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: app WEIGHTS_FILE\n";
    return 2;
  }
  try {
    return predicts_correctly(argv[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
