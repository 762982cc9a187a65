
#include <copse/tree_reader.h>

#include "tests/io/tree_text.h"
#include "tests/support/errors.h"

namespace copse {

TEST_CASE("every key of a JSON tree is optional, in any order") {
  CHECK(outlines(R"({"children": [{"word": "a"}, {"label": "1"}], "word": "f", "label": "3"})") ==
        "3:f(:a 1)");
  CHECK(outlines(R"({"word": "a", "label": null, "children": null})") == ":a");
  CHECK(trees_in("{}").at(0).size() == 1);
}

TEST_CASE("unknown JSON keys are ignored with all that they hold") {
  CHECK(outlines(R"([[{"word": "a"}], [{"word": "b"}]])") == ":a | :b");
  CHECK(outlines(R"({"id": true, "x": {"word": "no", "children": [[1], {}]}, "word": "a"})") ==
        ":a");
}

TEST_CASE("a JSON label or word may be a number or a boolean") {
  CHECK(outlines(R"({"label": true, "word": false})") == "true:false");
  CHECK(outlines(R"({"label": 3, "word": 7} {"label": 3.0} {"label": -1} {"label": 0.25})") ==
        "3:7 | 3 | -1 | 0.25");
}

TEST_CASE("JSON strings may hold braces and escapes") {
  CHECK(outlines(R"({"word": "}\"{\\"} {"word": "caf\u00e9"})") == R"(:}"{\ | :café)");
}

TEST_CASE("JSON trees may be pretty-printed or in one array") {
  CHECK(outlines(R"([{"word": "a"}, {"word": "b"}])") == ":a | :b");
  CHECK(outlines("[\n  {\n    \"word\": \"a\"\n  },\n  {\n    \"word\": \"b\"\n  }\n]\n") ==
        ":a | :b");
  CHECK(outlines("{\n\"children\": [\n{\"word\": \"a\"},\n{\"word\": \"b\"}\n]\n}") == "(:a :b)");
  CHECK(trees_in("[]").empty());
}

TEST_CASE("a tree with none of the expected keys is refused, with both lists") {
  CHECK_FAILS(outlines(R"({"type": "Literal", "value": 1})"),
              "in:1: found an object with the keys 'type', 'value', expected a word in 'word', a "
              "label in 'label' or children in 'children'; ReadOptions::json_keys");
}

TEST_CASE("a PostgreSQL plan loads as it is") {
  const std::string plan = R"([
  {
    "Plan": {
      "Node Type": "Hash Join",
      "Total Cost": 38.58,
      "Output": ["a.id", "b.id"],
      "Plans": [
        {"Node Type": "Seq Scan", "Relation Name": "orders", "Parallel Aware": false},
        {"Node Type": "Hash", "Plans": [{"Node Type": "Seq Scan", "Relation Name": "users"}]}
      ]
    },
    "Planning Time": 0.1,
    "Triggers": []
  }
])";
  CHECK(outlines(plan, {.json_keys = {{"Relation Name"}, {"Node Type"}, {"Plan", "Plans"}}}) ==
        "Hash Join(Seq Scan:orders Hash(Seq Scan:users))");
}

TEST_CASE("an ESTree syntax tree loads as it is") {
  const std::string program = R"({"type": "Program", "range": [0, 9], "body": [
  {"type": "ExpressionStatement", "loc": {"start": {"line": 1}, "end": {"line": 1}},
   "expression": {"type": "BinaryExpression", "operator": "+",
     "left": {"type": "Identifier", "name": "x"},
     "right": {"type": "ArrayExpression", "elements": [
       null, {"type": "Literal", "value": 2.5, "raw": "2.50"},
       {"type": "Literal", "raw": "/a/", "value": {}, "regex": {"pattern": "a"}}]}}}]})";
  CHECK(outlines(program, {.json_keys = {{"name", "operator", "value", "raw"}, {"type"}, {"*"}}}) ==
        "Program(ExpressionStatement(BinaryExpression:+(Identifier:x "
        "ArrayExpression(Literal:2.5 Literal:/a/))))");
}

TEST_CASE("a bad JSON tree is reported with its line") {
  CHECK_FAILS(outlines("{}\n{\"word\": a}"), "in:2: found invalid JSON (");
  CHECK_FAILS(outlines("{}\n{\"children\": [\n"), "in:2: found invalid JSON (");
  CHECK_FAILS(outlines("{\n \"children\": 3\n}"),
              "in:2: found a number as \"children\", expected an array");
  CHECK_FAILS(outlines(R"({"children": ["a"]})"), "found a string as a child, expected an object");
  CHECK_FAILS(outlines(R"({"label": NaN})"), R"(near '{"label": NaN}', expected a tree)");
  CHECK_FAILS(outlines(R"({"children": [null]})"), "found null as a child");
  CHECK_FAILS(outlines(R"({"label": [1]})"), "found an array as \"label\", expected a string");
  CHECK_FAILS(outlines(R"({"word": {}})"), "found an object as \"word\"");
  CHECK_FAILS(outlines(R"({"word": "a", "word": "b"})"), "found \"word\" twice");
  CHECK_FAILS(outlines("{}\n42"), "in:2: found '42', expected '{'");
  CHECK_FAILS(outlines("[{},\n{}"), "in:2: found the end of the file, expected ']'");
}

}  // namespace copse
