#include "tests/docs/example.h"

TEST_CASE("every C++ example of the docs is included by a test") {
  namespace fs = std::filesystem;
  std::string tests;
  for (const auto& file : fs::directory_iterator(COPSE_SOURCE_DIR "/tests/docs")) {
    tests += copse::read_file(file);
  }
  int count = 0;
  for (const auto& file : fs::recursive_directory_iterator(COPSE_EXAMPLES)) {
    if (file.path().extension() != ".cpp") continue;
    const std::string line = "#include \"" + fs::relative(file, COPSE_EXAMPLES).string();
    CHECK_MESSAGE(docs::has(tests, line.c_str()), line);
    ++count;
  }
  CHECK(count > 30);
}
