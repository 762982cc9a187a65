// Written against release 1.1. It must compile and pass as it is.

#include "tests/support/files.h"

#include <sstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

namespace release_1_1 {
namespace {

using copse::DType;
using copse::Expr;
using copse::Tensor;
using copse::Tree;

Tree read(const std::string& text, const copse::ReadOptions& options) {
  std::istringstream stream(text);
  return copse::TreeReader(stream, "text", options).next().value();
}

TEST_CASE("1.1: options of the tree readers") {
  const copse::JsonKeys keys{.word = {"op"}, .label = {"cost"}, .children = {"*"}};
  const Tree plan =
      read(R"({"op": "join", "cost": 2, "left": {"op": "scan"}})", {.json_keys = keys});
  CHECK((plan.size() == 2 && plan[0].word == "scan" && plan[plan.root()].label == "2"));
  CHECK(read("(S (-NONE- *) (V go))", {.drop_traces = true}).size() == 2);
  const Tree joined = read("1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n2\tb\t_\t_\t_\t_\t0\troot\t_\t_\n",
                           {.join_roots = true});
  CHECK((joined.size() == 2 && joined[joined.root()].word == "a"));
}

TEST_CASE("1.1: words from a file of vectors, and checkpoints of half the size") {
  const copse::TempDir directory;
  copse::Vocabulary words(std::vector<std::string>{"good"});
  Tensor table({1, 2});
  const auto file = copse::write_file(directory / "vectors", "film 1 2\nplay 3 4\n");
  extend_with_word_vectors(file, words, table, 1);
  CHECK((words.find("film") == 1 && table == Tensor({2, 2}, {0, 0, 1, 2})));

  copse::save_checkpoint(directory / "half", {.tensors = {{"table", table.to(DType::bfloat16)}}});
  CHECK(copse::load_checkpoint(directory / "half").tensors.at("table") == table);
}

TEST_CASE("1.1: exporting a model, and loading it") {
  const copse::TempDir directory;
  const copse::Parameter weight("weight", Tensor({1, 2}, {1, 10}));
  const copse::Traced<1> pool([&](Expr rows) { return sum(linear(rows, weight), 0); });
  const copse::CellInputType rows_type{.shape = {-1, 2}, .dtype = DType::float32};
  copse::ExportOptions options{.metadata = {{"task", "pooling"}}};
  options.parameters.add("spare", {1}, copse::init::constant(3));
  copse::export_model(
      directory / "model",
      {{"pool", copse::CellToExport{.function = pool.function(), .inputs = {rows_type}}}}, options);

  copse::ExportedModel(directory / "model").save(directory / "copy");
  const copse::ExportedModel model(directory / "copy");
  CHECK(model.cell_names() == std::vector<std::string>{"pool"});
  CHECK(model.input_types("pool") == std::vector{rows_type});
  CHECK(model.metadata().at("task") == "pooling");
  CHECK(model.parameters()["spare"].value().item() == 3);
  copse::Executor executor;
  copse::Graph graph(executor);
  const Expr rows = graph.constant(Tensor({2, 2}, {1, 2, 3, 4}));
  CHECK(model.cell<1>("pool")(rows).item() == 64);
  CHECK(model.cell<1, 1>("pool", true)(rows).item() == 64);
  CHECK(model.function("pool", false)({rows}).at(0).item() == 64);
}

}  // namespace
}  // namespace release_1_1
