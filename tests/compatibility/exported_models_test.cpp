#include <cmath>

#include <copse/copse.h>

#include "tests/compatibility/release.h"

namespace copse {
namespace {

/// Calls `check(the model's path)` for each `*.model` that a release stored.
void for_exported_models(const auto& check) {
  int count = 0;
  for (const char* name : kReleases) {
    const Release release(name);
    for (const auto& entry : std::filesystem::directory_iterator(release.path("."))) {
      if (entry.path().extension() != ".model") continue;
      INFO(std::string(name), "/", entry.path().filename().string());
      check(entry.path());
      ++count;
    }
  }
  CHECK(count > 0);
}

void check_near(const Tensor& value, const Tensor& expected) {
  REQUIRE(value.shape() == expected.shape());
  const auto ours = value.to_vector<double>(), theirs = expected.to_vector<double>();
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    CHECK(ours[i] == doctest::Approx(theirs[i]).epsilon(1e-4));
  }
}

// The file beside a model has `CELL.input.N` and `CELL.output.N` for one call of each cell.
TEST_CASE("released exported models compute what they did") {
  Executor executor;
  for_exported_models([&](std::filesystem::path path) {
    const ExportedModel model(path);
    const Checkpoint calls = load_checkpoint(path.replace_extension("calls"));
    CHECK(Json(model.cell_names()).dump() == calls.metadata.at("cells"));
    for (const std::string& cell : model.cell_names()) {
      INFO(cell);
      const TensorMap given = calls.group(cell + ".input."),
                      results = calls.group(cell + ".output.");
      Graph graph(executor);
      std::vector<Expr> inputs;
      for (const CellInputType& type : model.input_types(cell)) {
        inputs.push_back(graph.constant(given.at(std::to_string(inputs.size())).to(type.dtype)));
      }
      const std::vector<Tensor> outputs = graph.infer(model.function(cell)(inputs));
      REQUIRE(outputs.size() == results.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        check_near(outputs[i], results.at(std::to_string(i)));
      }
    }
  });
}

TEST_CASE("released exported models lose nothing by being opened and saved again") {
  for_exported_models([](const std::filesystem::path& path) {
    const auto copy_path = path.parent_path() / "copy";
    ExportedModel(path).save(copy_path);
    const Checkpoint old = load_checkpoint(path), copy = load_checkpoint(copy_path);
    CHECK(copy.tensors == old.tensors);
    CHECK(copy.metadata == old.metadata);
  });
}

}  // namespace
}  // namespace copse
