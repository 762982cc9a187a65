#include "tests/samples/project.h"

#include <algorithm>
#include <random>
#include <sstream>
#include <utility>

#include <fmt/format.h>

namespace copse {
namespace {

/// The text and the label.
std::pair<std::string, unsigned> random_tree(std::mt19937& random, int levels) {
  if (levels == 0 || random() % 4 == 0) {
    const auto word = static_cast<unsigned>(random() % 10);
    return {fmt::format("({} w{})", word % 3, word), word % 3};
  }
  const auto left = random_tree(random, levels - 1);
  const auto right = random_tree(random, levels - 1);
  const unsigned label = std::max(left.second, right.second);
  return {fmt::format("({} {} {})", label, left.first, right.first), label};
}

}  // namespace

std::string random_trees(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::string text;
  for (int i = 0; i < count; ++i) text += random_tree(random, 3).first + '\n';
  return text;
}

std::vector<Json> json_lines(const std::string& text) {
  std::vector<Json> values;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) values.push_back(Json::parse(line));
  return values;
}

Project::Project() {
  write("train.txt", random_trees(kTrainTrees, 1));
  write("dev.txt", random_trees(kDevTrees, 2));
}

void Project::write(const std::string& name, std::string_view bytes) const {
  write_file(path(name), bytes);
}

Process Project::start(const std::string& arguments) const {
  return {COPSE_TREE_LSTM, arguments, directory_.path()};
}

Outcome Project::run(const std::string& arguments) const {
  Outcome outcome = start(arguments).finish();
  INFO(arguments, "\n", outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

Json Project::json(const std::string& arguments) const {
  return Json::parse(run(arguments + " --json").out);
}

Json Project::train(const std::string& arguments) const {
  return json("train --train train.txt --out model --epochs 1" + tiny + " " + arguments);
}

Outcome Project::fails(const std::string& arguments, std::string_view message, int status) const {
  Outcome outcome = start(arguments).finish();
  INFO(arguments, "\n", outcome.err);
  CHECK(outcome.status == status);
  CHECK_MESSAGE(contains(outcome.err, message), message);
  // A sanitizer's report also ends in status 1.
  CHECK_FALSE(contains(outcome.err, "Sanitizer"));
  return outcome;
}

}  // namespace copse
