#include <set>

#include <nlohmann/json.hpp>

#include "tests/ops/op_trial.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace copse {
namespace {

using Json = nlohmann::json;

struct Shelf {
  ExportedModel round_trip(const TracedFunction& function,
                           std::vector<CellInputType> inputs) const {
    export_model(path, {{"cell", {function, std::move(inputs)}}});
    return ExportedModel(path);
  }

  /// Exports a layer, and changes the file.
  void save_altered(const std::function<void(Checkpoint&, Json& cell)>& alter) const {
    ParameterSet parameters;
    const Linear layer(parameters, "layer", 2, 3);
    round_trip(Traced<1>([&](Expr x) { return softmax(layer(x)); }).function(), {{{2}}});
    Checkpoint file = load_checkpoint(path);
    const std::string before = file.metadata["copse.cells"];
    Json cells = Json::parse(before);
    alter(file, cells["cell"]);
    if (file.metadata["copse.cells"] == before) file.metadata["copse.cells"] = cells.dump();
    save_checkpoint(path, file);
  }

  TempDir directory;
  std::filesystem::path path = directory / "model.safetensors";
};

}  // namespace

TEST_CASE_FIXTURE(Shelf,
                  "every op that a cell can have comes back from a file with the same bits") {
  Executor executor;
  std::set<std::string> refused;
  for (const OpCase& op : in_both_precisions()) {
    INFO(op.label);
    const std::vector<Tensor>& given = op.samples.front().inputs;
    if (given.empty()) continue;
    std::vector<CellInputType> types;
    for (const Tensor& input : given) {
      types.push_back(
          {{input.shape().extents().begin(), input.shape().extents().end()}, input.dtype()});
    }
    const auto function = [&](std::span<const Expr> inputs) {
      return std::vector{record_op(op, 0, inputs)};
    };
    const auto value_by = [&](const auto& apply) {
      Graph graph(executor);
      graph.set_random_step(0);
      std::vector<Expr> inputs;
      for (const Tensor& input : given) inputs.push_back(graph.constant(input));
      return values_of(apply(inputs));
    };
    try {
      export_model(path, {{"cell", {TracedFunction(function), types}}});
    } catch (const Error&) {
      refused.insert(op.op);
      continue;
    }
    CHECK(same_bits(value_by(ExportedModel(path).function("cell", true)), value_by(function)));
  }
  // These read a value, copy in a constant, watch a gradient or run the user's code.
  const std::set<std::string> expected{
      "CustomOp", "Traced",  "Graph::lookup/ids", "debug_grad",  "masked_select",
      "on_grad",  "one_hot", "repeat_interleave", "retain_grad", "with_grad"};
  CHECK_MESSAGE(refused == expected, Json(refused).dump());
}

TEST_CASE_FIXTURE(Shelf, "a loaded graph net takes any number of rows, and its samples batch") {
  ParameterSet parameters;
  const Linear mix(parameters, "mix", 4, 4);
  const TransformerEncoderLayer layer(parameters, "layer", 4, 2, 8, {.dropout = 0.5});
  const auto net = [&](Expr x, Expr sources, Expr targets, bool training) {
    const Expr received = segment_sum(index_select(x, 0, sources), 0, targets, x.shape()[0]);
    return mean(layer(relu(mix(x + received)), {.training = training}), 0);
  };
  const Traced<3> cell(
      [&](Expr x, Expr sources, Expr targets) { return net(x, sources, targets, true); });
  const CellInputType edges{{-2}, DType::int64};
  const ExportedModel model = round_trip(cell.function(), {{{-1, 4}}, edges, edges});

  for (const bool training : {false, true}) {
    const auto run = [&](const auto& apply) {
      Executor executor;
      Graph graph(executor);
      std::vector<Expr> results;
      for (Index n = 1; n < 12; ++n) {
        const std::vector<Index> sources(n / 2, n - 1), targets(n / 2, 0);
        results.push_back(apply(graph.constant(random_tensor({n, 4}, n)), graph.indices(sources),
                                graph.indices(targets)));
      }
      const std::vector<Tensor> values = graph.infer(results);
      return std::pair(values, executor.profile().matmul_kernels);
    };
    const auto [values, products] = run(model.cell<3>("cell", training));
    const auto plain = run([&](Expr x, Expr a, Expr b) { return net(x, a, b, training); });
    CHECK(same_bits(values, plain.first));
    CHECK(products == plain.second);
  }
  Executor executor;
  Graph graph(executor);
  CHECK_FAILS(model.cell<3>("cell")(graph.zeros({2, 4}), graph.indices({0}), graph.indices({0, 1})),
              "cell 'cell': input 2 must be [-2] int64, but is [2] int64");
}

TEST_CASE_FIXTURE(Shelf, "a cell may need many rows, or do nothing to a few") {
  const std::vector<Traced<1>> cells{Traced<1>([](Expr x) { return select(x, 0, 12); }),
                                     Traced<1>([](Expr x) { return tanh(slice(x, 0, 0, 20)); }),
                                     Traced<1>([](Expr x) { return tanh(slice(x, 0, 0, 5000)); }),
                                     Traced<1>([](Expr x) {
                                       return tanh(expand(reshape(x, {-1, 2}), {x.shape()[0], 2}));
                                     })};
  Executor executor;
  for (const Traced<1>& cell : cells) {
    const auto loaded = round_trip(cell.function(), {{{-1, 2}}}).cell<1>("cell");
    for (const Index rows : {13, 30, 6000}) {
      Graph graph(executor);
      const Expr x = graph.constant(random_tensor({rows, 2}, 1));
      CHECK(loaded(x).value() == cell(x).value());
    }
  }
}

TEST_CASE_FIXTURE(Shelf, "a loaded model trains as its source does, and is saved again whole") {
  ParameterSet parameters;
  Embedding words(parameters, "words", 5, 4, init::normal(1));
  Linear head(parameters, "head", 4, 3);
  head.bias.set_requires_grad(false);
  parameters.add("unused", {2}, init::constant(7));
  const Traced<2> loss(
      [&](Expr word, Expr label) { return cross_entropy(head(words(word.graph(), word)), label); });
  const CellInputType id{{}, DType::int64};
  export_model(path, {{"loss", {loss.function(), {id, id}}}}, {{{"note", "é"}}, parameters});
  const ExportedModel model(path);

  const auto train = [](const Traced<2>& cell, const ParameterSet& weights) {
    Executor executor;
    Optimizer optimizer(executor, weights, Adam{0.1F});
    for (Index step = 0; step < 5; ++step) {
      Graph graph(executor);
      (cell(graph.index(step), graph.index(1)) + cell(graph.index(0), graph.index(2))).backward();
      optimizer.step();
    }
    return weights.state();
  };
  const TensorMap untrained = parameters.state(), trained = train(loss, parameters);
  CHECK(trained != untrained);
  CHECK(train(model.cell<2>("loss"), model.parameters()) == trained);
  model.save(path);
  const ExportedModel again(path);
  CHECK(again.parameters().state() == trained);
  CHECK(again.metadata() == std::map<std::string, std::string>{{"note", "é"}});
  CHECK(again.cell_names() == std::vector<std::string>{"loss"});
  CHECK(again.input_types("loss") == std::vector{id, id});
  CHECK_FAILS(again.function("lost"), "there is no cell 'lost' among ['loss']");
  CHECK_FAILS((again.cell<2, 2>("loss")), "it has 2 inputs and 1 outputs, not 2 and 2");
}

TEST_CASE_FIXTURE(Shelf, "what a file cannot describe is refused, and the old file stays") {
  write_file(path, "old");
  const auto of_rows = [&](const auto& function) {
    round_trip(Traced<1>(function).function(), {{{-1, 2}}});
  };
  CHECK_FAILS(of_rows([](Expr x) { return reshape(x, {2 * x.shape()[0]}); }),
              "export_model: cell 'cell': an argument of its reshape is computed from an extent");
  CHECK_FAILS(of_rows([](Expr x) {
                for (Index i = 0; i < x.shape()[0]; ++i) x = tanh(x);
                return x;
              }),
              "which ops it records depends on an extent");
  CHECK_FAILS(of_rows([](Expr x) { return x.shape()[0] == 1 ? x : -x; }),
              "they are others when extent -1 is 1");
  CHECK_FAILS(of_rows([](Expr x) { return x * (x.shape()[0] / 16); }),
              "is computed from an extent");
  const Parameter one("w", Tensor({2, 2})), other("w", Tensor({2, 2}));
  CHECK_FAILS(of_rows([&](Expr x) { return linear(linear(x, one), other); }),
              "two different parameters have the name 'w'");
  CHECK_FAILS(export_model(path, {}, {{{"copse.cells", ""}}}), "is reserved");
  CHECK(read_file(path) == "old");
}

TEST_CASE_FIXTURE(Shelf, "a faulty file is refused with its fault") {
  const auto check = [&](const char* message,
                         const std::function<void(Checkpoint&, Json&)>& alter) {
    save_altered(alter);
    CHECK_FAILS(ExportedModel{path}, message);
  };
  check("model.safetensors: cell 'cell': there is no op 'convolve'",
        [](Checkpoint&, Json& cell) { cell["ops"][1]["op"] = "convolve"; });
  check("softmax: argument 1 must be an integer",
        [](Checkpoint&, Json& cell) { cell["ops"][1]["arguments"][1] = 0.5; });
  check("softmax: dim 4 is out of range",
        [](Checkpoint&, Json& cell) { cell["ops"][1]["arguments"][1] = 4; });
  check("softmax: does not take 3 arguments",
        [](Checkpoint&, Json& cell) { cell["ops"][1]["arguments"].push_back(1); });
  check("the number of an earlier value", [](Checkpoint&, Json& cell) { cell["outputs"][0] = 3; });
  check("expected an array 'inputs'", [](Checkpoint&, Json& cell) { cell = 1; });
  check("layer.bias", [](Checkpoint& file, Json&) { file.tensors.erase("layer.bias"); });
  check("do not match their checksum",
        [](Checkpoint& file, Json&) { file.tensors["layer.bias"].values()[0] += 1; });
  check("do not match their checksum",
        [](Checkpoint&, Json& cell) { cell["ops"][1]["op"] = "log_softmax"; });
  check("its format version is '2', but this release reads 1",
        [](Checkpoint& file, Json&) { file.metadata["copse.format_version"] = "2"; });
  check("it is no exported model", [](Checkpoint& file, Json&) { file.metadata.clear(); });
  check("expected an array 'inputs'", [](Checkpoint& file, Json&) {
    file.metadata["copse.cells"] =
        "{\"deep\":" + std::string(200'000, '[') + std::string(200'000, ']') + '}';
  });
}

}  // namespace copse
