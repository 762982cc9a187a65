#include <copse/checkpoint.h>

#include "tests/compatibility/release.h"

namespace copse {
namespace {

/// Calls `check(release, checkpoint's name, what the release itself did with it)`.
void for_checkpoints(const auto& check) {
  for (const char* name : kReleases) {
    const Release release(name);
    for (const Json& expected : release.cases("checkpoints.jsonl")) {
      const std::string file = expected.at("file");
      INFO(std::string(name), "/", file);
      check(release, file, expected);
    }
  }
}

doctest::Approx near(const Json& number) {
  return doctest::Approx(number.get<double>()).epsilon(1e-5);
}

TEST_CASE("released checkpoints predict what they did") {
  for_checkpoints([](const Release& release, const std::string& file, const Json& expected) {
    const auto lines = json_lines(release.run("predict --data trees.txt --checkpoint " + file).out);
    const Json& logits = expected.at("logits");
    REQUIRE(lines.size() == logits.size());
    for (std::size_t tree = 0; tree < lines.size(); ++tree) {
      REQUIRE(lines[tree]["logits"].size() == logits[tree].size());
      for (std::size_t i = 0; i < logits[tree].size(); ++i) {
        CHECK(lines[tree]["logits"][i].get<double>() == near(logits[tree][i]));
      }
    }
  });
}

// The runs have one batch and no dropout, so only what was stored decides how they go on.
TEST_CASE("released runs resume with their weights, moments and settings") {
  for_checkpoints([](const Release& release, const std::string& file, const Json& expected) {
    const Json& losses = expected.at("next_losses");
    const Json report = release.json("train --train trees.txt --epochs 5 --resume " + file);
    REQUIRE(report["epochs"].size() == losses.size());
    for (std::size_t i = 0; i < losses.size(); ++i) {
      CHECK(report["epochs"][i]["loss"].get<double>() == near(losses[i]));
    }
  });
}

TEST_CASE("released runs lose nothing by being opened and saved again") {
  for_checkpoints([](const Release& release, const std::string& file, const Json& expected) {
    release.run("train --train trees.txt --epochs 0 --out copy --resume " + file + " " +
                expected.value("saved_with", ""));
    for (const std::string suffix : {"", ".last"}) {
      const Checkpoint old = load_checkpoint(release.path(file + suffix));
      const Checkpoint copy = load_checkpoint(release.path("copy" + suffix));
      for (const auto& [name, tensor] : old.tensors) CHECK(copy.tensors.at(name) == tensor);
      for (const auto& [key, text] : old.metadata) CHECK(copy.metadata.at(key) == text);
    }
  });
}

}  // namespace
}  // namespace copse
