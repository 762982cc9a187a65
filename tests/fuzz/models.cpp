#include <algorithm>

#include <copse/copse.h>

#include "tests/fuzz/parsers.h"
#include "tests/support/files.h"

namespace copse::fuzz {
namespace {

/// Runs a cell forward and backward on zeros, unless those would be large.
void run(const ExportedModel& model, const std::string& name) try {
  constexpr Index kMostElements = 4096;
  static Executor executor({.threads = 1, .memory_limit = 1U << 20U});
  Graph graph(executor);
  std::vector<Expr> inputs;
  for (auto [extents, dtype] : model.input_types(name)) {
    for (Index& extent : extents) extent = extent < 0 ? 3 : extent;
    const Shape shape(extents);
    if (std::ranges::any_of(extents, [](Index extent) { return extent > kMostElements; }) ||
        shape.size() > kMostElements) {
      return;
    }
    inputs.push_back(graph.constant(Tensor::zeros({shape, dtype})));
  }
  const std::vector<Expr> outputs = model.function(name, true)(inputs);
  const Index bytes = outputs.front().memory_report().intermediates.bytes;
  if (bytes < 64 * kMostElements && outputs.front().shape().size() < kMostElements) {
    sum(outputs.front()).backward();
  }
} catch (const Error&) {
}

}  // namespace

bool models(std::string_view bytes) {
  static const TempDir directory;
  std::optional<ExportedModel> model;
  try {
    save_checkpoint(
        directory / "in",
        {{{"table", Tensor({5, 4})}, {"weight", Tensor({4, 4})}, {"bias", Tensor(Shape{4})}},
         {{"copse.format_version", "1"}, {"copse.cells", std::string(bytes)}}});
    model.emplace(directory / "in");
  } catch (const Error&) {
    return false;
  }
  for (const std::string& name : model->cell_names()) run(*model, name);
  return true;
}

}  // namespace copse::fuzz
