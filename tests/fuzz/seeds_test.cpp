#include <doctest/doctest.h>

#include "tests/fuzz/parsers.h"
#include "tests/support/files.h"

namespace copse {

TEST_CASE("the parsers accept their seeds, and survive any cut or lost byte") {
  const auto check = [](const char* folder, bool (*parse)(std::string_view)) {
    int seeds = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(std::filesystem::path(SEEDS) / folder)) {
      CAPTURE(file.path());
      const std::string bytes = read_file(file.path());
      CHECK(parse(bytes));
      for (std::size_t i = 0; i < bytes.size(); ++i) {
        CHECK_NOTHROW(parse(bytes.substr(0, i)));
        CHECK_NOTHROW(parse(bytes.substr(0, i) + bytes.substr(i + 1)));
      }
      ++seeds;
    }
    CHECK(seeds > 0);
  };
  check("trees", fuzz::trees);
  check("vectors", fuzz::vectors);
  check("checkpoints", fuzz::checkpoints);
  check("models", fuzz::models);
}

}  // namespace copse
