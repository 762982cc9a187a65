#include <clocale>
#include <cstdlib>
#include <iostream>
#include <locale>
#include <sstream>

#include <doctest/doctest.h>

#include <copse/copse.h>

#include "tests/io/tree_text.h"
#include "tests/support/files.h"

namespace copse {
namespace {

/// All the numbers that the library reads from text or writes as text, for one fixed run.
std::string numbers_as_text() {
  const TempDir directory;
  Tensor table({1, 2});
  read_word_vectors(write_file(directory / "in", "a 1234.5 0.25\n"), Vocabulary({"a"}), table);
  save_checkpoint(directory / "saved", {.tensors = {{"a", table}, {"b", Tensor(Shape{1000})}}});

  Executor executor;
  Graph graph(executor);
  const Expr sum = graph.full({2000, 1}, 2.5) + graph.constant(table);
  Profile profile;
  profile.efficiency = 0.5;
  profile.recorded_ops = 12345;
  QueueStats stats{.requests = 12345, .queue_latency = {.p50 = 0.5, .count = 1}};
  std::ostringstream printed;
  printed << table << profile;
  return outlines(R"({"label": 2.5, "word": 12345} {"label": 1.5e3})") +
         read_file(directory / "saved") + to_string(sum) + graph.explain({&sum, 1}) +
         printed.str() + to_json(profile) + to_prometheus(stats);
}

TEST_CASE("no result depends on the locale") {
  const TempDir directory;
  const std::string build = "localedef -i de_DE -f ISO-8859-1 " + (directory / "de_DE").string();
  // NOLINTNEXTLINE(bugprone-command-processor): the command is the test's own.
  if (std::system(build.c_str()) != 0) {
    std::cout << "SKIPPED: localedef cannot build a German locale\n";
    return;
  }
  const std::string expected = numbers_as_text();
  CHECK(expected.starts_with("2.5:12345 | 1500"));

  ::setenv("LOCPATH", directory.path().c_str(), 1);
  const std::locale previous = std::locale::global(std::locale("de_DE"));
  CHECK(std::to_string(0.5) == "0,500000");
  CHECK(numbers_as_text() == expected);
  std::locale::global(previous);
  ::unsetenv("LOCPATH");
}

}  // namespace
}  // namespace copse
