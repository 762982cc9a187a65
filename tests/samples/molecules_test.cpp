#include <string>

#include <fmt/format.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

/// A chain of carbons with an oxygen at one end or not. The oxygen decides the target.
std::string chain_molecule(int carbons, bool alcohol) {
  nlohmann::json atoms, bonds = nlohmann::json::array();
  for (int i = 0; i < carbons + (alcohol ? 1 : 0); ++i) {
    atoms.push_back({i == carbons ? 8 : 6, 4, 0, 0, 2, 4, 0, 12});
    if (i > 0) bonds.push_back({i - 1, i, 1, 0, 0, 0});
  }
  return nlohmann::json{{"smiles", std::string(carbons, 'C') + (alcohol ? "O" : "")},
                        {"target", alcohol ? 2 : -2},
                        {"atoms", atoms},
                        {"bonds", bonds}}
      .dump();
}

struct Laboratory {
  Outcome run(const std::string& contents, const std::string& arguments) const {
    write_file(folder / "data.jsonl", contents);
    return Process(COPSE_MOLECULES, "data.jsonl --hidden 16 --threads 1 " + arguments,
                   folder.path())
        .finish();
  }
  static std::string molecules(const std::string& line_end) {
    std::string text;
    for (int i = 0; i < 60; ++i) text += chain_molecule(1 + i % 5, i % 2 == 0) + line_end;
    return text;
  }

  TempDir folder;
};

TEST_CASE_FIXTURE(Laboratory, "the molecules sample learns, and predicts for new molecules") {
  write_file(folder / "new.jsonl", chain_molecule(3, true) + '\n' + chain_molecule(1, false));
  const Outcome outcome = run(
      molecules("\n"), "--splits 2 --epochs 40 --batch 8 --learning-rate 0.01 --predict new.jsonl");
  REQUIRE(outcome.status == 0);
  CHECK(number_after(outcome.out, "mean test RMSE") < 0.3);
  const std::string predictions = outcome.out.substr(outcome.out.find("mean test RMSE"));
  CHECK(std::abs(number_after(predictions, "\n") - 2) < 0.3);
  CHECK(std::abs(number_after(predictions, "\tCCCO\n") + 2) < 0.3);
}

TEST_CASE_FIXTURE(Laboratory, "a file of molecules gives the same result however it was saved") {
  const auto rmse = [&](const std::string& contents) {
    return number_after(run(contents, "--splits 1 --epochs 1").out, "mean test RMSE");
  };
  CHECK(rmse("\xEF\xBB\xBF" + molecules(" \r\n\r\n")) == rmse(molecules("\n")));
}

TEST_CASE_FIXTURE(Laboratory, "a bad molecule is reported with its line") {
  const std::string atoms = R"("atoms": [[6, 4, 0, 0, 4, 4, 0, 12]])";
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {"smiles,target", "parse error"},
           {"[]", "expected an object"},
           {R"({"atoms": [[6]]})", "'atoms' must be a list of lists of 8 numbers"},
           {R"({"atoms": [], "bonds": []})", "the molecule has no atoms"},
           {"{" + atoms + R"(, "bonds": [[0, 1, 1, 0, 0, 0]]})", "names atom 1, but there are 1"},
           {"{" + atoms + R"(, "bonds": [], "target": "high"})", "'target' must be a number"}}) {
    const Outcome outcome = run(molecules("\n") + line, "");
    CHECK(outcome.status == 1);
    CHECK(contains(outcome.err, "data.jsonl:61: "));
    CHECK_MESSAGE(contains(outcome.err, message), outcome.err);
  }
  CHECK(contains(run("", "").err, "needs at least 5 molecules, but has 0"));
  CHECK(run("", "--epochs 0").status == 2);
}

TEST_CASE("three splits of ESOL have a mean test RMSE of at most 0.72") {
  if (kSanitized) {
    std::cout << "SKIPPED: too slow under a sanitizer\n";
    return;
  }
  const auto molecules = data_file("molecules/esol.jsonl");
  if (!molecules) return;
  const Outcome outcome =
      Process(COPSE_MOLECULES, fmt::format("'{}'", molecules->string()), ".").finish();
  CHECK(number_after(outcome.out, "mean test RMSE") <= 0.72);
}

}  // namespace
}  // namespace copse
