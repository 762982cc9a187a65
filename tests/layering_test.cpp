// Reads the sources, and checks that includes go one way.

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "tests/support/files.h"

namespace copse {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

/// What each layer may include beside itself. A layer is a top folder, or the umbrella header.
const std::map<std::string, Names> layers_below{
    {"runtime", {}},
    {"ops", {"runtime"}},
    {"devices", {"runtime"}},
    {"scheduler", {"runtime", "ops", "devices"}},
    {"nn", {"runtime", "ops", "devices", "scheduler"}},
    {"io", {"runtime"}},
    {"export", {"runtime", "ops", "nn", "io"}},
    {"umbrella", {"runtime", "ops", "devices", "scheduler", "nn", "io", "export"}},
};

/// Finer rules: nothing under the first path may include anything under one of the others.
const std::map<std::string, Names> forbidden{
    {"runtime/support/", {"runtime/tensors/", "runtime/ir/", "runtime/tape/"}},
    {"runtime/tensors/", {"runtime/ir/", "runtime/tape/"}},
    {"runtime/ir/", {"runtime/tape/"}},
    // A device is handed an executable, and never the tape.
    {"devices/", {"runtime/tape/", "include/copse/graph.h", "include/copse/expr.h"}},
    {"devices/cpu/", {"devices/cuda/"}},
    {"devices/cuda/", {"devices/cpu/"}},
    // Passes read the tape but never record, and none knows any one device.
    {"scheduler/batching/",
     {"runtime/tape/recorder.h", "devices/", "scheduler/autodiff/", "scheduler/planning/"}},
    {"scheduler/autodiff/",
     {"runtime/tape/recorder.h", "devices/cpu/", "devices/cuda/", "scheduler/batching/"}},
    {"scheduler/planning/", {"runtime/tape/", "devices/", "scheduler/batching/"}},
    {"scheduler/execution/", {"devices/cpu/", "devices/cuda/"}},
    {"scheduler/profile/", {"devices/cpu/", "devices/cuda/"}},
};

const std::map<std::string, Names> public_headers{
    {"runtime",
     {"dtype.h", "eigen.h", "error.h", "expr.h", "fold.h", "graph.h", "log.h", "parameter.h",
      "shape.h", "tensor.h", "version.h"}},
    {"ops", {"ops.h", "traced.h"}},
    {"devices", {"device.h"}},
    {"scheduler",
     {"control.h", "executor.h", "parallel.h", "profile.h", "queue_stats.h", "request_queue.h",
      "value_store.h"}},
    {"nn",
     {"cells.h", "communicator.h", "data_parallel.h", "gradcheck.h", "kfac.h", "layers.h", "mpi.h",
      "normalization.h", "optimizer.h", "parameter_set.h", "recurrent.h", "training.h",
      "transformer.h", "tree_lstm.h"}},
    {"io", {"checkpoint.h", "tree.h", "tree_reader.h", "vocabulary.h", "word_vectors.h"}},
    {"export", {"export.h"}},
    {"umbrella", {"copse.h"}},
};

/// One `#include` line. Paths are relative to the project's root.
struct Include {
  fs::path file;
  std::string name;  ///< As written, with its quotes or angle brackets.
  fs::path target;   ///< Empty if it is not one of the project's files.
};

fs::path in_project(const fs::path& path) { return COPSE_SOURCE_DIR / path; }

fs::path resolve(const fs::path& file, const std::string& name) {
  const std::string path = name.substr(1, name.size() - 2);
  for (const fs::path& base : {file.parent_path(), fs::path(), fs::path("include")}) {
    if (fs::is_regular_file(in_project(base / path))) return (base / path).lexically_normal();
  }
  return {};
}

/// The name that a line includes, or nothing.
std::string included_name(const std::string& line) {
  std::string packed = line;
  std::erase_if(packed, [](char c) { return c == ' ' || c == '\t'; });
  const std::string directive = "#include";
  if (!packed.starts_with(directive)) return {};
  packed.erase(0, directive.size());
  return packed.substr(0, packed.find_first_of("\">", 1) + 1);
}

/// Fails the test if there are none, so that a moved folder cannot pass unread.
std::vector<Include> includes_under(const fs::path& folder) {
  const Names extensions{".cpp", ".cu", ".h", ".inc"};
  std::vector<Include> includes;
  for (const auto& entry : fs::recursive_directory_iterator(in_project(folder))) {
    if (!extensions.contains(entry.path().extension())) continue;
    const fs::path file = entry.path().lexically_relative(COPSE_SOURCE_DIR);
    std::istringstream text(read_file(entry.path()));
    for (std::string line; std::getline(text, line);) {
      const std::string name = included_name(line);
      if (!name.empty()) includes.push_back({file, name, resolve(file, name)});
    }
  }
  REQUIRE_MESSAGE(!includes.empty(), "found no includes under ", folder);
  return includes;
}

bool is_public(const fs::path& file) { return *file.begin() == "include"; }

bool is_standard(const std::string& name) {
  return name.starts_with('<') && name.find_first_of("./") == std::string::npos;
}

std::string layer_of(const fs::path& file) {
  if (!is_public(file)) return *file.begin();
  if (file.parent_path() == "include/copse/ops") return "ops";
  const auto layer = std::ranges::find_if(
      public_headers, [&](const auto& entry) { return entry.second.contains(file.filename()); });
  const bool listed = layer != public_headers.end();
  REQUIRE_MESSAGE(listed, "give ", file, " a layer in `public_headers`");
  return layer->first;
}

}  // namespace

TEST_CASE("no layer includes one above or beside it") {
  for (const char* folder :
       {"include/copse", "runtime", "ops", "devices", "scheduler", "nn", "io", "export"}) {
    for (const Include& include : includes_under(folder)) {
      const std::string from = layer_of(include.file);
      if (include.target.empty()) continue;
      const std::string to = layer_of(include.target);
      const bool allowed = to == from || layers_below.at(from).contains(to);
      CHECK_MESSAGE(allowed, include.file, " in ", from, " includes ", include.name, " in ", to);
    }
  }
}

TEST_CASE("the folders within layers keep apart") {
  for (const auto& [folder, paths] : forbidden) {
    for (const std::string& path : paths) REQUIRE_MESSAGE(fs::exists(in_project(path)), path);
    for (const Include& include : includes_under(folder)) {
      const bool allowed = std::ranges::none_of(paths, [&](const std::string& path) {
        return include.target.string().starts_with(path);
      });
      CHECK_MESSAGE(allowed, include.file, " includes ", include.name);
    }
  }
}

TEST_CASE("each file of ops is named after the public header that it defines") {
  int files = 0;
  for (const auto& entry : fs::directory_iterator(in_project("ops"))) {
    if (entry.path().extension() != ".cpp") continue;
    const fs::path header = entry.path().filename().replace_extension(".h");
    const bool has_header = fs::exists(in_project("include/copse/ops") / header) ||
                            fs::exists(in_project("include/copse") / header);
    CHECK_MESSAGE(has_header, entry.path());
    ++files;
  }
  CHECK(files > 0);
}

TEST_CASE("samples and the Python module include only public headers and their own") {
  for (const char* folder : {"samples", "python"}) {
    for (const Include& include : includes_under(folder)) {
      const bool allowed =
          include.target.empty() || is_public(include.target) || layer_of(include.target) == folder;
      CHECK_MESSAGE(allowed, include.file, " includes ", include.name);
    }
  }
}

TEST_CASE("public headers include only each other and the standard library") {
  for (const Include& include : includes_under("include/copse")) {
    const bool own = include.name.starts_with("<copse/") && include.name != "<copse/eigen.h>";
    const bool opted_in = include.file.filename() == "eigen.h" && include.name == "<Eigen/Core>";
    const bool allowed = own || opted_in || is_standard(include.name);
    CHECK_MESSAGE(allowed, include.file, " includes ", include.name);
  }
}

}  // namespace copse
