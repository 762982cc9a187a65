// Written against release 1.0. It must compile and pass as it is.

#include "tests/support/files.h"

#include <sstream>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>
#include <copse/eigen.h>

namespace {

using copse::Index;
using copse::Tensor;
using copse::Tree;
using copse::TreeFormat;

TEST_CASE("1.0: trees") {
  Tree built;
  const Index good = built.add({.word = "good", .label = "3"});
  const Index film = built.add(Tree::Node{"film", "2"});
  built.add({.label = "4"}, {good, film});
  CHECK((built.size() == 3 && built.depth() == 2 && built.children(built.root())[1] == film));
  CHECK((built.is_binary() && built[good].word == "good"));
  const Tree listed =
      Tree::from_parents(std::vector<Index>{-1, 0, 0}, {built[2], built[0], built[1]});
  CHECK((listed == built && listed.source_index(listed.root()) == 0 && binarize(listed) == built));

  std::istringstream text("()\n(4 (3 good) (2 film))\n");
  int skipped = 0;
  copse::TreeReader reader(
      text, "text",
      copse::ReadOptions{.format = TreeFormat::brackets,
                         .on_invalid = [&](const copse::Error&) { ++skipped; }});
  CHECK(reader.next() == built);
  CHECK((skipped == 1 && reader.location() == "text:2" && !reader.next()));

  const copse::TempDir directory;
  const auto file = copse::write_file(directory / "trees", R"({"word": "good", "label": 3})");
  CHECK(copse::TreeReader(file, {TreeFormat::automatic}).next().value()[0] == built[good]);
  CHECK(copse::read_trees(file, {TreeFormat::jsonl}).size() == 1);
  CHECK_THROWS_AS(copse::read_trees(file, {TreeFormat::conllu}), std::runtime_error);
}

TEST_CASE("1.0: words and their vectors") {
  copse::Vocabulary words(std::vector<std::string>{"good"});
  CHECK(words.add("film") == 1);
  words = copse::Vocabulary::from_json(words.to_json(), "words");
  CHECK((words.size() == 2 && words[0] == "good" && words.find("film") == 1));

  const copse::TempDir directory;
  Tensor table({2, 2});
  CHECK(read_word_vectors(copse::write_file(directory / "vectors", "film 1 2\n"), words, table) ==
        1);
  CHECK(table == Tensor({2, 2}, {0, 0, 1, 2}));
}

TEST_CASE("1.0: checkpoints") {
  const copse::TempDir directory;
  const copse::TensorMap group{{"w", Tensor({1}, {2})}};
  copse::Checkpoint saved{.tensors = group, .metadata = {{"step", "3"}}};
  saved.add("extra.", group);
  copse::check_writable(directory / "model");
  save_checkpoint(directory / "model", saved);
  CHECK(copse::load_checkpoint(directory / "model").group("extra.") == group);
  const copse::Checkpoint loaded = copse::load_checkpoint(directory / "model", "extra.");
  CHECK((loaded.tensors == group && loaded.metadata == saved.metadata));
}

TEST_CASE("1.0: Eigen") {
  const copse::RowMajorMatrix matrix{{1, 2}, {3, 4}};
  const Tensor tensor = copse::to_tensor(matrix);
  CHECK(copse::as_matrix(tensor)(1, 0) == 3);
  copse::Executor executor;
  copse::Graph graph(executor);
  const Tensor column = copse::input(graph, matrix.col(1)).value();
  CHECK(copse::as_vector(column).sum() == 6);
}

}  // namespace
