#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "samples/common/range.h"

namespace samples {

/// The positional arguments of a small program. On a missing or invalid one, a member throws an
/// error that `run_program` reports with the usage.
class Arguments {
 public:
  explicit Arguments(std::vector<std::string> texts) : texts_(std::move(texts)) {}

  /// Throws if there are too few or too many, or if one looks like an option.
  void expect(std::size_t least, std::size_t most) const;
  const std::string& text(std::size_t position) const { return texts_.at(position); }
  int count(std::size_t position, int if_absent, const Range<int>& range = {.least = 1}) const;
  /// Parses a real number that is not negative.
  float rate(std::size_t position, float if_absent) const;
  /// One of `allowed`, of which the first is the default.
  std::string choice(std::size_t position, const std::vector<std::string>& allowed) const;

 private:
  std::vector<std::string> texts_;
};

/// Runs `body` as a program's `main`. The status is 2 for wrong arguments and 1 for any other
/// error.
int run_program(const char* usage, int argc, char** argv,
                const std::function<void(const Arguments&)>& body) noexcept;

}  // namespace samples
