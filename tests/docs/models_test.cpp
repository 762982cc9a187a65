// The guides on writing and exporting models.

#include <copse/eigen.h>

#include "tests/docs/example.h"

namespace docs::models {

#include "models/feeding_your_own_trees_1.cpp"
#include "models/feeding_your_own_trees_2.cpp"
#include "models/feeding_your_own_trees_3.cpp"
#include "models/feeding_your_own_trees_4.cpp"

TEST_CASE_FIXTURE(Example, "writing a model") {
#include "models/inputs_1.cpp"
#include "models/inputs_2.cpp"
#include "models/numbers_at_the_nodes_1.cpp"
#include "models/results_1.cpp"
#include "models/traced_cells_1.cpp"
  const std::array<Index, 3> parents{-1, 0, 0};
  const std::vector<copse::Tensor> values = graph.infer(
      std::vector{encode_deep(graph, model, terms[1]),
                  encode_arrays(graph, model, parents, std::array{1, 2, 3}), loss, gated});
  copse::save_checkpoint("model.safetensors", {Model().parameters.state()});
#include "models/errors_1.cpp"
#include "models/logging_1.cpp"
#include "models/weights_from_pytorch_1.cpp"
  const std::string printed = finish();
  CHECK(has(printed, "row 100 is outside table 'symbols.weight' of shape [100, 32] in sample 0"));
  CHECK(has(printed, "threads"));
  CHECK(values[0].to_vector() == std::vector(states.begin() + 32, states.end()));
  CHECK(values[1] == values[0]);
  CHECK(values[2].item() > 0);
  CHECK(values[3].shape() == copse::Shape{32});
  CHECK(matrix.shape() == copse::Shape{2, 3});
  CHECK(row.shape() == part.shape());
  CHECK(largest == static_cast<float>(samples.col(0).maxCoeff()));
}

TEST_CASE_FIXTURE(Example, "exporting a model") {
  const copse::CellInputType id{{}, copse::DType::int64}, state{{2}};
  const copse::Traced<1> fill([](Expr word) { return word * word.graph().full({2}, 1); });
  const copse::Traced<2> add([](Expr left, Expr right) { return left + right; });
  copse::export_model("model.safetensors", {{"leaf", {fill.function(), {id}}},
                                            {"join", {add.function(), {state, state}}}});
#include "export/from_c__1.cpp"
#include "export/from_python_to_c__1.cpp"
  CHECK(finish() == "[2] {10, 10}\n");
  const Expr rows = graph.full({3, 8}, 1);
  CHECK(copse::ExportedModel("pool.safetensors").cell<1>("pool")(rows).value() ==
        pool(rows).value());
}

}  // namespace docs::models

namespace docs::matrices {

#include "matrices/a_graph_net_1.cpp"
#include "matrices/a_transformer_1.cpp"

TEST_CASE("graphs and matrices") {
  copse::Executor executor;
  copse::Graph graph(executor);
  const Molecule lone{std::vector<float>(72, 1)}, pair{std::vector<float>(144, 1), {0, 1}, {1, 0}};
  const Gin gin;
  const Encoder encoder;
  const std::vector<copse::Tensor> values =
      graph.infer(std::vector{gin(graph, lone), gin(graph, pair), encoder(graph, {4, 2, 7}, true)});
  CHECK(values[0].item() != values[1].item());
  CHECK(values[2].shape() == copse::Shape{128});

  copse::ParameterSet parameters;
  const copse::Linear mix(parameters, "mix", 1, 1);
  const copse::BatchNorm norm(parameters, "norm", 1);
  std::vector states{graph.full({2, 1}, 1), graph.full({2, 1}, 3)};
#include "matrices/layers_1.cpp"
  CHECK(mean(abs(states[0])).item() == doctest::Approx(1).epsilon(0.01));
}

}  // namespace docs::matrices
