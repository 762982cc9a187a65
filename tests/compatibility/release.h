#pragma once

#include <filesystem>
#include <string>

#include "tests/samples/project.h"

namespace copse {

/// A user's directory, with the files that one release left behind.
struct Release : Project {
  explicit Release(const std::string& name) {
    namespace fs = std::filesystem;
    fs::copy(fs::path(COPSE_RELEASES) / name / "stored", path("."),
             fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  }

  /// A file of JSON Lines, which must not be empty.
  std::vector<Json> cases(const std::string& name) const {
    std::vector<Json> lines = json_lines(read(name));
    REQUIRE_FALSE(lines.empty());
    return lines;
  }
};

inline constexpr const char* kReleases[] = {"v1_0", "v1_1"};

}  // namespace copse
