#include <string>

#include <copse/tree_reader.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

namespace {

/// A sentence after one line of comment, so that word N is on line N + 1.
std::string with_heads(std::initializer_list<const char*> heads) {
  std::string text = "# sent_id = 1\n";
  int id = 0;
  for (const char* head : heads) text += conllu_line(std::to_string(++id), "w", "X", head);
  return text;
}

}  // namespace

TEST_CASE("CoNLL-U has a node per word") {
  const std::string text = conllu_line("1", "New York", "PROPN", "2") +
                           conllu_line("2", "sleeps", "VERB", "0") +
                           conllu_line("3", "#", "_", "2");
  CHECK(outlines(text) == "VERB:sleeps(PROPN:New York :#)");
  const Tree tree = trees_in(text).at(0);
  CHECK(tree.source_index(tree.root()) == 1);
}

TEST_CASE("CoNLL-U comments, ranges and empty nodes are not nodes") {
  CHECK(outlines("# text = don't\n" + conllu_line("1-2", "don't", "_", "_") +
                 conllu_line("1", "do", "AUX", "0") + conllu_line("2", "n't", "PART", "1") +
                 conllu_line("2.1", "go", "VERB", "_") + "\n# the end\n") == "AUX:do(PART:n't)");
}

TEST_CASE("a CoNLL-U sentence ends at a blank line or at the next word 1") {
  const std::string sentence = with_heads({"0", "1"});
  CHECK(outlines(sentence + "\n" + sentence) == "X:w(X:w) | X:w(X:w)");
  CHECK(outlines(sentence + sentence) == "X:w(X:w) | X:w(X:w)");
}

TEST_CASE("CoNLL-U Plus names its columns") {
  const std::string reordered =
      "# global.columns = ID LEMMA FORM XPOS UPOS FEATS HEAD DEPREL DEPS MISC\n"
      "1\tbe\tis\tVBZ\tAUX\t_\t0\troot\t_\t_\n\n1\tbe\twas\tVBD\tAUX\t_\t0\troot\t_\t_\n";
  const std::string wider =
      "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n"
      "1\tWe\t_\tPRON\t_\t_\t2\t_\t_\t_\t*\n2\tgo\t_\tVERB\t_\t_\t0\t_\t_\t_\t*\n";
  CHECK(outlines(reordered) == "AUX:is | AUX:was");
  CHECK(outlines(wider) == "VERB:go(PRON:We)");
  CHECK(outlines(reordered + wider) == "AUX:is | AUX:was | VERB:go(PRON:We)");
  CHECK(outlines("# global.columns = FORM HEAD\nWe\t2\ngo\t0\n") == ":go(:We)");
  CHECK(outlines("# global.columns = FORM HEAD\n# a comment\n#1\t0\n#win\t1\n") == ":#1(:#win)");
  CHECK_FAILS(outlines("# global.columns = ID FORM\n1\tWe\n"), "expected FORM and HEAD among them");
}

TEST_CASE("the last field of a CoNLL-U line may be empty") {
  CHECK(outlines("1\tWe\t_\tPRON\t_\t_\t2\t_\t_\t\n2\tgo\t_\tVERB\t_\t_\t0\t_\t\t\n") ==
        "VERB:go(PRON:We)");
}

TEST_CASE("several roots are joined by an option, which the error names") {
  const std::string text = with_heads({"2", "0", "0", "3"});
  CHECK_FAILS(outlines(text), "ReadOptions::join_roots (--join-roots)");
  CHECK(outlines(text, {.join_roots = true}) == "X:w(X:w X:w(X:w))");
}

TEST_CASE("bad CoNLL-U heads are reported with their line") {
  CHECK_FAILS(outlines(with_heads({"0", "3"})), "in:3: found HEAD 3, expected 0 to 2");
  CHECK_FAILS(outlines(with_heads({"0", "_"})), "in:3: found HEAD '_', expected a word's ID or 0");
  CHECK_FAILS(outlines(with_heads({"0", "-1"})), "in:3: found HEAD '-1'");
  CHECK_FAILS(outlines(with_heads({"0", "1", "0"})), "in:4: found a second word with HEAD 0");
  CHECK_FAILS(outlines(with_heads({"0", "3", "2"})), "in:3: found a cycle through word 2,");
  CHECK_FAILS(outlines(with_heads({"2", "1"})), "in:2: found a cycle through word 1 and no root");
}

TEST_CASE("bad CoNLL-U lines are reported with their line") {
  const std::string first = conllu_line("1", "a", "X", "0");
  CHECK_FAILS(outlines(first + "2\tb\t1\n"), "in:2: found 3 tab-separated fields, expected 10");
  CHECK_FAILS(outlines(first + conllu_line("3", "b", "X", "1")), "in:2: found ID '3', expected 2");
  CHECK_FAILS(outlines(first + conllu_line("2", "", "X", "1")), "in:2: found an empty FORM");
  CHECK_FAILS(outlines(conllu_line("1-2", "ab", "_", "_")), "in:1: found a sentence without words");
}

}  // namespace copse
