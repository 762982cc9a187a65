#include <string>

#include "tests/samples/project.h"

namespace copse {
namespace {

TEST_CASE("the first program learns and prints its profile") {
  const Outcome outcome = Process(COPSE_FIRST_PROGRAM, "", ".").finish();
  REQUIRE(outcome.status == 0);
  CHECK(number_after(outcome.out, "step 0: loss") > 0.5);
  CHECK(number_after(outcome.out, "step 40: loss") < 0.01);
  CHECK(number_after(outcome.out, "kernels") < number_after(outcome.out, "operations"));
}

TEST_CASE("the README shows the whole first program") {
  const std::filesystem::path root = COPSE_SOURCE_DIR;
  CHECK(contains(read_file(root / "README.md"), read_file(root / "samples/first_program.cpp")));
}

TEST_CASE("the custom op sample computes sparsemax and checks its gradient") {
  const Outcome outcome = Process(COPSE_CUSTOM_OP, "", ".").finish();
  REQUIRE(outcome.status == 0);
  CHECK(contains(outcome.out, "[3] {0.75, 0.25, 0}\n[3] {1, 0, 0}\n"));
  CHECK(contains(outcome.out, "The gradient matches"));
}

TEST_CASE("the search sample reaches its targets, and in fewer steps once it has learned") {
  const auto run = [](const char* steps) {
    const Outcome outcome = Process(COPSE_SEARCH, steps, ".").finish();
    REQUIRE(outcome.status == 0);
    CHECK(contains(outcome.out, "101 = ("));
    CHECK(number_after(outcome.out, "The store had") > number_after(outcome.out, "hits and"));
    return number_after(outcome.out, "unguided search") / number_after(outcome.out, "expanded");
  };
  if (kSanitized) {
    run("20");
  } else {
    CHECK(run("") > 3);
    CHECK(run("1") < 1.5);
  }
}

TEST_CASE("the GRU sample learns remainders, and sooner with K-FAC") {
  const auto run = [](const std::string& arguments) {
    return Process(COPSE_GRU, arguments, ".").finish();
  };
  const auto loss = [&](const std::string& method) {
    return number_after(run(method + " 300").out, "step 300: loss");
  };
  if (!kSanitized) CHECK(loss("kfac") < 0.75 * std::min(loss("adagrad"), loss("adam")));
  CHECK(number_after(run("kfac 3").out, "step 3: loss") > 10);
  CHECK(run("newton").status == 2);
  CHECK(run("kfac 3 fast").status == 2);
}

TEST_CASE("a short demo learns, predicts and compares speeds") {
  const Outcome outcome = Process(COPSE_DEMO, "1500", ".").finish();
  REQUIRE(outcome.status == 0);
  CHECK(outcome.err.empty());
  CHECK(number_after(outcome.out, "\n         0 ") < 25);
  CHECK(number_after(outcome.out, "\n      1500 ") > 45);
  for (const char* part : {"max(", "unbatched", "times as fast", "against a lower bound"}) {
    CHECK_MESSAGE(contains(outcome.out, part), part);
  }
}

TEST_CASE("the serving sample answers every request at every load") {
  const Project project;
  const auto serve = [&](const std::string& arguments) {
    return Process(COPSE_SERVE_TREES, arguments + tiny, project.path(".")).finish();
  };
  const Outcome outcome = serve("--data train.txt --requests 40 --loads 0.5 2 --prometheus");
  REQUIRE(outcome.status == 0);
  CHECK(number_after(outcome.out, "saturated queue:") > 0);
  CHECK(number_after(outcome.out, "\n| 200% |") > 0);
  // Seven saturated rounds, an idle one and the two loads.
  CHECK(number_after(outcome.out, "\ncopse_requests_total") == 10 * 40);
  CHECK(number_after(outcome.out, "\ncopse_requests_succeeded_total") == 10 * 40);

  CHECK(serve("--data train.txt --clients 0").status == 2);
  CHECK(contains(serve("--data absent.txt").err, "absent.txt"));
}

TEST_CASE("the demo refuses an argument that is not a number of trees") {
  const Outcome outcome = Process(COPSE_DEMO, "many", ".").finish();
  CHECK(outcome.status == 2);
  CHECK(outcome.err.starts_with("usage: copse-demo"));
}

}  // namespace
}  // namespace copse
