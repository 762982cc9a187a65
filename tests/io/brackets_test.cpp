
#include <copse/tree_reader.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

TEST_CASE("brackets hold labels, words and any number of children") {
  CHECK(outlines("(3 (2 good) (2 film))") == "3(2:good 2:film)");
  CHECK(outlines("(2 alone)") == "2:alone");
  CHECK(outlines("(S (A (B b)) (C c) (D d))") == "S(A(B:b) C:c D:d)");
  CHECK(outlines("(S(A a)(B b))") == "S(A:a B:b)");
  CHECK(outlines("(S (# #) (`` \") (-LRB- {))") == "S(#:# ``:\" -LRB-:{)");
}

TEST_CASE("an unlabelled outer bracket around one tree is not a node") {
  CHECK(outlines("( (S (A a) (B b)) )") == "S(A:a B:b)");
  CHECK(outlines("((A a) (B b))") == "(A:a B:b)");
}

TEST_CASE("bracketed trees may share a line or span several") {
  CHECK(outlines("(1 a) (2 b)(3 c)") == "1:a | 2:b | 3:c");
  CHECK(outlines("(S\n  (A a)\n\n  (B\n b))\n(2 b)") == "S(A:a B:b) | 2:b");
}

TEST_CASE("the lines of a bracketed tree need not be indented") {
  CHECK(outlines("(1 a)\n(S\n(A (B b))\n(C (D d))\n(E e)\n)") == "1:a | S(A(B:b) C(D:d) E:e)");
  CHECK(outlines("( (S (NP (N we))\n(VP (V go))\n(. .)))") == "S(NP(N:we) VP(V:go) .:.)");
}

TEST_CASE("the Penn Treebank's banner is a comment") {
  CHECK(outlines("*x*x*x*x*\n*x*  Copyright (C) 1995  *x*\n*x*x*x*x*\n\n( (S (A a) (B b)) )") ==
        "S(A:a B:b)");
}

TEST_CASE("traces are words unless they are dropped, with the nodes that they leave empty") {
  const std::string text = "( (S (NP-SBJ (-NONE- *)) (VP (VB Go) (-NONE- *T*-1))) )";
  CHECK(outlines(text) == "S(NP-SBJ(-NONE-:*) VP(VB:Go -NONE-:*T*-1))");
  CHECK(outlines(text, {.drop_traces = true}) == "S(VP(VB:Go))");
  CHECK_FAILS(outlines("(S (NP (-NONE- *)))", {.drop_traces = true}), "nothing but traces");
}

TEST_CASE("a bad bracketed tree is reported with its line") {
  CHECK_FAILS(outlines("(1 a)\n(1 (2 a)\n"),
              "in:2: found a tree with 1 unclosed '(', expected ')'");
  CHECK_FAILS(outlines("(1 a)\n\n(1 a))"), "in:3: found a tree with a spare ')'");
  CHECK_FAILS(outlines("(1\n (2 a b))"), "in:2: found 'b', expected ')' after the word 'a'");
  CHECK_FAILS(outlines("(1 a (2 b))"), "in:1: found '(', expected ')' after the word 'a'");
  CHECK_FAILS(outlines("(1 (2 a) b)"), "in:1: found 'b', expected '(' or ')' after a child");
  CHECK_FAILS(outlines("(word)"), "in:1: found ')', expected a word or '(' after 'word'");
  CHECK_FAILS(outlines("()"), "in:1: found ')', expected a label or '('");
}

}  // namespace copse
