#include <copse/copse.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

TEST_CASE_FIXTURE(Project, "predictions do not depend on how they are computed") {
  for (const std::string model : {"binary", "child-sum"}) {
    train("--model " + model);
    const std::string command = "predict --checkpoint model --data dev.txt --nodes --states ";
    const std::string expected = run(command).out;
    CHECK(json_lines(expected).size() == kDevTrees);
    for (const std::string settings :
         {"--threads 1", "--threads 4", "--batch 1", "--batch 7", "--policy depth",
          "--policy agenda", "--policy none", "--no-fusion --no-dedup", "--data - <dev.txt"}) {
      CAPTURE(settings);
      CHECK(run(command + settings).out == expected);
    }
  }
}

TEST_CASE_FIXTURE(Project, "the checkpoint alone predicts what training scored") {
  const Json epoch = train("--dev dev.txt --batch 5")["epochs"][0];
  const Project elsewhere;
  elsewhere.write("copy", read("model"));
  std::filesystem::remove(elsewhere.path("train.txt"));
  const auto predictions =
      json_lines(elsewhere.run("predict --checkpoint copy --data dev.txt").out);
  const std::vector<Tree> trees = read_trees(path("dev.txt"));
  REQUIRE(predictions.size() == trees.size());
  double right = 0;
  for (std::size_t i = 0; i < trees.size(); ++i) {
    if (predictions[i]["label"] == trees[i][trees[i].root()].label) ++right;
  }
  CHECK(epoch["dev_root_accuracy"] == right / kDevTrees);
}

TEST_CASE_FIXTURE(Project, "an application loads the checkpoint and gets the same bits") {
  train();
  const Checkpoint checkpoint = load_checkpoint(path("model"));
  const auto words = Vocabulary::from_json(checkpoint.metadata.at("vocabulary"), "model");
  ParameterSet parameters;
  const Embedding embed(parameters, "embedding", words.size(), 6);
  const BinaryTreeLstm cell(parameters, 6, 8);
  const Linear classify(parameters, "classifier", 8, 3);
  parameters.load(checkpoint.tensors);

  Executor executor;
  Graph graph(executor);
  const LstmState left = cell.leaf(embed(graph, words.find("w4").value()));
  const LstmState right = cell.leaf(embed(graph, 0));
  const LstmState root = cell.inner(left, right);

  write("tree", R"({"children":[{"word":"w4"},{"word":"never seen"}]})");
  const Json prediction = json("predict --checkpoint model --data tree --states --nodes");
  const Tensor logits = classify(root.h).value();
  CHECK(Tensor({3}, prediction["logits"].get<std::vector<float>>()) == logits);
  CHECK(prediction["label"] == std::to_string(logits.argmax()));
  CHECK(prediction["nodes"].size() == 3);
  CHECK(prediction["nodes"][2] == prediction["label"]);
  CHECK(prediction["states"].get<std::vector<std::vector<float>>>() ==
        std::vector{left.h.value().values(), right.h.value().values(), root.h.value().values()});
}

TEST_CASE_FIXTURE(Project, "predict answers a full batch while its input is still open") {
  train();
  Process process = start("predict --checkpoint model --data - --batch 2 --locations");
  process.send("(0 w0)\n(1 w1)\n(2 w2)\n");
  process.await("<stdin>:2");
  const Outcome outcome = process.finish();
  CHECK(outcome.status == 0);
  CHECK(json_lines(outcome.out).size() == 3);
}

TEST_CASE_FIXTURE(Project, "predict answers the trees before a bad one, or all good ones") {
  train();
  write("trees", "(0 w0)\n(1 w1)\n(1 a b c)\n(2 w2)\n");
  const std::string command = "predict --checkpoint model --data trees --locations";
  CHECK(json_lines(fails(command, "trees:3: found").out).size() == 2);
  const std::vector<Json> lines = json_lines(run(command + " --skip-invalid").out);
  REQUIRE(lines.size() == 3);
  CHECK(lines[2]["location"] == "trees:4");
}

TEST_CASE_FIXTURE(Project, "labels come back as they were written") {
  const Json tree{{"word", "naïve"}, {"label", "\"très\" \\ bon\n"}};
  write("train.txt", tree.dump());
  train();
  CHECK(json("predict --checkpoint model --data train.txt")["label"] == tree["label"]);
}

}  // namespace
}  // namespace copse
