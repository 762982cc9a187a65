#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "tests/samples/process.h"

namespace copse {

using Json = nlohmann::json;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// Widths that keep a run short.
inline const std::string tiny = " --embed 6 --hidden 8";

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Binary trees in brackets, over the words `w0` to `w9`. A leaf's label is its number modulo 3,
/// and every other node has the larger of its children's.
std::string random_trees(int count, unsigned seed);

std::vector<Json> json_lines(const std::string& text);

/// A user's directory, in which `copse-tree-lstm` runs. It starts with `train.txt` and `dev.txt`.
class Project {
 public:
  static constexpr int kTrainTrees = 60;
  static constexpr int kDevTrees = 23;

  Project();

  std::filesystem::path path(const std::string& name) const { return directory_ / name; }
  void write(const std::string& name, std::string_view bytes) const;
  std::string read(const std::string& name) const { return read_file(path(name)); }

  Process start(const std::string& arguments) const;
  /// These require success.
  Outcome run(const std::string& arguments) const;
  Json json(const std::string& arguments) const;
  /// Trains a tiny model on `train.txt` for one epoch, into `model`. Later options win.
  Json train(const std::string& arguments = "") const;

  /// Checks the exit status, that `message` is among the errors, and returns the outcome.
  Outcome fails(const std::string& arguments, std::string_view message, int status = 1) const;

 private:
  TempDir directory_;
};

/// The number that follows `marker`.
inline double number_after(const std::string& text, const std::string& marker) {
  const std::size_t position = text.find(marker);
  REQUIRE_MESSAGE(position != std::string::npos, marker, " is not in ", text);
  return std::stod(text.substr(position + marker.size()));
}

}  // namespace copse
