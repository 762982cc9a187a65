#include "tests/fuzz/parsers.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>

#include <copse/checkpoint.h>
#include <copse/tree_reader.h>
#include <copse/word_vectors.h>

#include "tests/support/files.h"

namespace copse::fuzz {
namespace {

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

std::filesystem::path as_file(std::string_view bytes) {
  static const TempDir directory;
  return write_file(directory / "in", bytes);
}

Index count_words(const Tree& tree) {
  Index words = 0;
  for (Index node = 0; node < tree.size(); ++node) words += tree[node].word.empty() ? 0 : 1;
  return words;
}

void check(const Tree& tree) {
  require(tree.root() == tree.size() - 1 && tree.depth() <= tree.size(), "a tree is whole");
  Vocabulary words;
  for (Index node = 0; node < tree.size(); ++node) words.add(tree[node].word);
  require(Vocabulary::from_json(words.to_json(), "words").size() == words.size(),
          "words can be saved");
  if (count_words(tree) == 0) return;
  const Tree binary = binarize(tree);
  require(binary.is_binary() && count_words(binary) == count_words(tree), "binarizing keeps words");
}

}  // namespace

bool trees(std::string_view bytes) {
  bool accepted = false;
  const ReadOptions other{.json_keys = {{"name", "word"}, {"type", "label"}, {"children", "*"}},
                          .join_roots = true,
                          .drop_traces = true};
  for (const ReadOptions& options :
       {ReadOptions{}, ReadOptions{TreeFormat::brackets}, ReadOptions{TreeFormat::conllu},
        ReadOptions{TreeFormat::jsonl}, other}) {
    std::istringstream stream{std::string(bytes)};
    TreeReader reader(stream, "in", options);
    for (std::size_t calls = 0;; ++calls) {
      require(calls <= bytes.size() + 1, "a reader moves on");
      std::optional<Tree> tree;
      try {
        tree = reader.next();
      } catch (const Error&) {
        continue;
      }
      if (!tree) break;
      check(*tree);
      accepted = true;
    }
  }
  return accepted;
}

bool vectors(std::string_view bytes) {
  const Vocabulary words({"a", "good", "1", "new york"});
  const std::filesystem::path file = as_file(bytes);
  bool accepted = false;
  for (const Index width : {1, 3}) {
    Tensor table({words.size(), width});
    try {
      accepted |= read_word_vectors(file, words, table) > 0;
    } catch (const Error&) {
      require(table == Tensor(table.shape()), "a refusal leaves the table alone");
    }
    require(std::ranges::all_of(table.values(), [](float x) { return std::isfinite(x); }),
            "vectors are finite");
  }
  return accepted;
}

bool checkpoints(std::string_view bytes) {
  Checkpoint checkpoint;
  try {
    checkpoint = load_checkpoint(as_file(bytes), "skip.");
  } catch (const Error&) {
    return false;
  }
  std::size_t stored = 0, tied = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    (checkpoint.metadata.contains(name) ? tied : stored) += tensor.size();
  }
  // An element takes a byte of the file or more, and tied weights have a limit of their own.
  require(stored <= bytes.size() && tied <= std::size_t{8} * 65 * bytes.size(),
          "memory is in proportion to the file");
  return true;
}

}  // namespace copse::fuzz
