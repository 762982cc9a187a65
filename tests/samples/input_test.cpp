#include "tests/samples/project.h"

namespace copse {
namespace {

constexpr std::string_view kBrackets = "(S (A a) (B (C b) (A c) (C d)))\n(A a)\n";
constexpr std::string_view kJsonLines =
    R"({"label":"S","children":[{"label":"A","word":"a"},{"label":"B","children":[)"
    R"({"label":"C","word":"b"},{"label":"A","word":"c"},{"label":"C","word":"d"}]}]})"
    "\n"
    R"({"label":"A","word":"a"})";
constexpr std::string_view kConllu =
    "# text = dogs bark loudly\n"
    "1\tdogs\t_\tNOUN\t_\t_\t2\t_\t_\t_\n"
    "2\tbark\t_\tVERB\t_\t_\t0\t_\t_\t_\n"
    "3\tloudly\t_\tADV\t_\t_\t2\t_\t_\t_\n";

TEST_CASE_FIXTURE(Project, "inspect counts what a file holds") {
  const Json expected{{"trees", 2},      {"nodes", 7},          {"leaves", 5},
                      {"max_depth", 3},  {"max_children", 3},   {"skipped", 0},
                      {"binary", false}, {"distinct_words", 4}, {"distinct_labels", 4}};
  for (const std::string_view text : {kBrackets, kJsonLines}) {
    write("trees", text);
    CHECK(json("inspect trees") == expected);
    CHECK(json("inspect - <trees") == expected);
  }
  const Json binarized = json("inspect trees --binarize");
  CHECK(binarized["binary"] == true);
  CHECK(binarized["nodes"] == 8);
  fails("inspect trees --format brackets", "trees:1:");
}

TEST_CASE_FIXTURE(Project, "the same trees train the same model from any format or from a pipe") {
  write("train.txt", kBrackets);
  CHECK(train()["model"] == "child-sum");
  const std::string expected = read("model");
  write("train.txt", kJsonLines);
  train("--out from-json");
  CHECK(read("from-json") == expected);

  Process process = start("train --train - --out piped --epochs 1" + tiny);
  process.send("\xEF\xBB\xBF(S (A a)\r\n\t(B (C b) (A c) (C d)))\r\n\r\n(A a)");
  REQUIRE(process.finish().status == 0);
  CHECK(read("piped") == expected);
}

TEST_CASE_FIXTURE(Project, "flags adapt the reader to a file") {
  write("ast", R"({"type":"Sum","left":{"type":"Name","id":"x"},"right":{"type":"One","v":1}})");
  fails("inspect ast", "--label-key");
  const Json ast = json("inspect ast --label-key type --word-key id,v --children-key '*'");
  CHECK(ast["nodes"] == 3);
  CHECK(ast["distinct_words"] == 2);
  CHECK(contains(run("inspect ast --label-key type").err, "found no words"));
  fails("inspect ast --word-key a,,b", "expected keys with commas", 2);

  write("roots", std::string(kConllu) + "4\t.\t_\tPUNCT\t_\t_\t0\t_\t_\t_\n");
  fails("inspect roots", "--join-roots");
  CHECK(json("inspect roots --join-roots")["nodes"] == 4);
  write("traces", "( (S (NP (-NONE- *)) (VP (VB Go))) )");
  CHECK(json("inspect traces --drop-traces")["nodes"] == 3);
}

TEST_CASE_FIXTURE(Project, "labels that look like real values get a warning") {
  const std::string command = "train --train train.txt --epochs 1" + tiny;
  CHECK_FALSE(contains(run(command).err, "warning"));
  std::string trees;
  for (int i = 0; i < 40; ++i) trees += "(0." + std::to_string(i) + " (1 a) (1 b))\n";
  write("train.txt", trees);
  CHECK(contains(run(command).err, "found 41 distinct labels on 120 labelled nodes"));
}

TEST_CASE_FIXTURE(Project, "--extra-words keeps vectors for words that training never saw") {
  write("vectors", "w1 1 1\nup 2 -3\ndown -3 2\n");
  write("new", "(1 up)\n(1 down)\n");
  const auto tells_apart = [&](const std::string& option) {
    train("--embed 2 --vectors vectors " + option);
    const std::vector<Json> answers = json_lines(run("predict --checkpoint model --data new").out);
    return answers.at(0)["logits"] != answers.at(1)["logits"];
  };
  CHECK_FALSE(tells_apart(""));
  CHECK(tells_apart("--extra-words 1"));
  CHECK(tells_apart("--extra-words all"));
  fails("train --train train.txt --l2 1e39", "too large or too small for a 32-bit float", 2);
}

TEST_CASE_FIXTURE(Project, "a model tags CoNLL-U in word order") {
  write("train.txt", kConllu);
  train("--epochs 40 --dropout 0 --learning-rate 0.2 --out model");
  const Json prediction = json("predict --checkpoint model --data train.txt --nodes");
  CHECK(prediction["label"] == "VERB");
  CHECK(prediction["nodes"] == Json{"NOUN", "VERB", "ADV"});
}

TEST_CASE_FIXTURE(Project, "a bad tree names its line, or is skipped and counted") {
  train();
  write("bad", "(1 w1)\n(1 (1 w1) w2 w3)\n(2 w2)\n");
  for (const std::string command :
       {"inspect bad", "eval --checkpoint model --data bad", "profile --hidden 4 --data bad",
        "train --epochs 1 --hidden 4 --train bad"}) {
    CAPTURE(command);
    CHECK(fails(command + " --json", "bad:2: found").out.empty());
    const Outcome outcome = run(command + " --json --skip-invalid");
    CHECK(Json::parse(outcome.out)["trees"] == 2);
    CHECK(Json::parse(outcome.out)["skipped"] == 1);
    CHECK(contains(outcome.err, "bad:2: found"));
    CHECK(contains(outcome.err, "skipped 1 of 3 trees"));
  }
}

TEST_CASE_FIXTURE(Project, "data that gives nothing to work on is refused") {
  train();
  write("empty", "\n");
  write("invalid", "(1 a b c)\n");
  write("unlabelled", R"({"word":"w1"})");
  for (const std::string command : {"train --train ", "train --train train.txt --dev ",
                                    "eval --checkpoint model --data ", "profile --data "}) {
    fails(command + "empty", "empty: found no trees");
    fails(command + "unlabelled", "unlabelled: found no labels");
  }
  fails("predict --checkpoint model --data - <empty", "<stdin>: found no trees");
  fails("inspect invalid --skip-invalid", "found no valid trees");
  fails("inspect missing", "missing: cannot open");
}

TEST_CASE_FIXTURE(Project, "the binary model refuses other trees by file and line") {
  train();
  write("wide", "(1 w1)\n\n(2 (0 w0) (1 w1) (2 w2))\n");
  const std::string message = "wide:3: found a node with 3 children, expected a binary tree";
  fails("train --train wide --model binary", message);
  fails("eval --checkpoint model --data wide", message);
  CHECK(json("eval --checkpoint model --data wide --skip-invalid")["trees"] == 1);
  CHECK(json("eval --checkpoint model --data wide --binarize")["trees"] == 2);
  CHECK(train("--dev wide")["model"] == "child-sum");
}

TEST_CASE_FIXTURE(Project, "a model trained with --binarize remembers it") {
  write("train.txt", kBrackets);
  CHECK(train("--binarize")["model"] == "binary");
  CHECK(json("eval --checkpoint model --data train.txt")["trees"] == 2);
  CHECK(json("train --train train.txt --resume model.last --epochs 2")["epochs"].size() == 1);
  write("wordless", R"({"label":"A"})");
  fails("predict --checkpoint model --data wordless", "wordless:1: binarize");
}

TEST_CASE_FIXTURE(Project, "a model trained with --drop-traces remembers it") {
  write("train.txt", "(S (NP (-NONE- *)) (VP (V go)))");
  train("--drop-traces");
  CHECK(json("predict --checkpoint model --data train.txt --nodes")["nodes"].size() == 3);
}

TEST_CASE_FIXTURE(Project, "trees that a wrong key has cut down to their roots get a warning") {
  write("trees", R"({"name": "f", "arguments": [{"name": "x"}]})");
  const auto warns = [&](const std::string& flags) {
    return run("inspect trees --word-key name " + flags).err.find("--children-key") !=
           std::string::npos;
  };
  CHECK(warns(""));
  CHECK(!warns("--children-key arguments"));
}

TEST_CASE_FIXTURE(Project, "a very deep chain is read, trained on and predicted") {
  constexpr int kDepth = kSanitized ? 10'000 : 100'000;  // In full, it takes a sanitizer a minute.
  std::string chain = "(1 ";
  for (int level = 2; level < kDepth; ++level) chain += "( ";
  write("train.txt", chain + "(0 w)" + std::string(kDepth - 1, ')'));
  CHECK(json("inspect train.txt")["max_depth"] == kDepth);
  CHECK(train("--embed 2 --hidden 2")["epochs"][0]["loss"] > 0);
  CHECK(json("predict --checkpoint model --data train.txt")["logits"].size() == 2);
}

TEST_CASE_FIXTURE(Project, "a node with 50,000 children is trained on") {
  std::string tree = "(1";
  for (int child = 0; child < 50'000; ++child) tree += " (0 w" + std::to_string(child % 100) + ")";
  write("train.txt", tree + ")");
  const Json epochs = train("--embed 2 --hidden 2 --epochs 2")["epochs"];
  CHECK(epochs[1]["loss"] < epochs[0]["loss"]);
}

}  // namespace
}  // namespace copse
