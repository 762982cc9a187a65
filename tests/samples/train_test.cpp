#include <algorithm>
#include <array>

#include <copse/checkpoint.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

/// The first of the epochs with the highest accuracy at the roots.
Json best_of(const Json& epochs) {
  return *std::max_element(epochs.begin(), epochs.end(), [](const Json& a, const Json& b) {
    return a["dev_root_accuracy"] < b["dev_root_accuracy"];
  });
}

void check_same_accuracy(const Json& score, const Json& epoch) {
  CHECK(score["root_accuracy"] == epoch["dev_root_accuracy"]);
  CHECK(score["node_accuracy"] == epoch["dev_node_accuracy"]);
}

TEST_CASE_FIXTURE(Project, "both models learn, with every optimizer") {
  for (const std::string settings :
       {"--model binary --learning-rate 0.2", "--model child-sum --learning-rate 0.2",
        "--optimizer sgd --learning-rate 0.05 --momentum 0.9",
        "--optimizer adam --learning-rate 0.03"}) {
    CAPTURE(settings);
    const Json report = train("--dev dev.txt --epochs 6 --batch 5 --dropout 0.1 " + settings);
    const Json& epochs = report["epochs"];
    REQUIRE(epochs.size() == 6);
    CHECK(epochs[5]["loss"] < epochs[0]["loss"].get<double>() / 2);
    CHECK(epochs[5]["dev_node_accuracy"] > 0.9);
    CHECK(epochs[5]["trees_per_second"] > 0);
    CHECK(report["trees_per_rank"] == Json::array({kTrainTrees}));
  }
}

TEST_CASE_FIXTURE(Project, "--out has the best epoch, and the .last file the latest") {
  // What the model learns is wrong here, so it gets worse.
  write("dev.txt", "(2 w0)\n(2 w1)\n(2 w3)\n(2 w4)\n");
  const Json report = train("--dev dev.txt --epochs 10");
  const Json best = best_of(report["epochs"]);
  REQUIRE(best["dev_root_accuracy"] > report["epochs"].back()["dev_root_accuracy"]);
  CHECK(report["best_epoch"] == best["epoch"]);
  check_same_accuracy(json("eval --checkpoint model --data dev.txt"), best);
  check_same_accuracy(json("eval --checkpoint model.last --data dev.txt"), report["epochs"].back());

  train("--out stopped --epochs " + best["epoch"].dump());
  CHECK(read("stopped") == read("model"));
}

TEST_CASE_FIXTURE(Project, "training gives the same bytes at any thread count") {
  for (const std::string model : {"binary", "child-sum"}) {
    const std::string settings = "--epochs 2 --embed 40 --hidden 48 --model " + model;
    train(settings + " --threads 1");
    train(settings + " --threads 4 --out threaded");
    CHECK(read("threaded.last") == read("model.last"));
    train(settings + " --seed 2 --out reseeded");
    CHECK(read("reseeded") != read("model"));
  }
}

TEST_CASE_FIXTURE(Project, "dropout masks do not depend on the policy") {
  const auto loss = [&](const std::string& settings) {
    return train("--learning-rate 0 " + settings)["epochs"][0]["loss"];
  };
  const Json expected = loss("--policy auto");
  for (const std::string policy : {"depth", "agenda", "none"}) {
    CHECK(loss("--policy " + policy) == expected);
  }
  CHECK(loss("--dropout 0") != expected);
}

TEST_CASE_FIXTURE(Project, "accuracy does not depend on the batch size") {
  train();
  const Json expected = json("eval --checkpoint model --data dev.txt --batch 1");
  CHECK(expected["trees"] == kDevTrees);
  CHECK(expected["node_accuracy"] > 0);
  CHECK(expected["node_accuracy"] < 1);
  for (const std::string batch : {"2", "22", "1000"}) {
    CHECK(json("eval --checkpoint model --data dev.txt --batch " + batch) == expected);
  }
}

TEST_CASE_FIXTURE(Project, "unlabelled nodes are not scored, and unknown labels are wrong") {
  write("train.txt", "(yes a)");
  train();
  write("dev.txt", "(yes a)\n(no a)\n((yes a) (yes b))\n");
  const Outcome outcome = run("eval --checkpoint model --data dev.txt --json");
  const Json score = Json::parse(outcome.out);
  CHECK(score["root_accuracy"] == 0.5);
  CHECK(score["node_accuracy"] == 0.75);
  CHECK(score["unknown_labels"] == 1);
  CHECK(contains(outcome.err, "found the label 'no'"));
}

TEST_CASE_FIXTURE(Project, "a batch without labels is passed over") {
  write("train.txt", R"({"word":"a"} {"word":"b","label":1} {"word":"c","label":2})");
  const Json epoch = train("--batch 1")["epochs"][0];
  CHECK(epoch["loss"] > 0);
  CHECK(epoch["dev_root_accuracy"].is_null());
}

TEST_CASE_FIXTURE(Project, "--vectors sets the first embeddings") {
  write("train.txt", "(1 (0 bad) (1 good))");
  write("vectors", "other 9 9\ngood 0.5 -2\n");
  train("--epochs 0 --embed 2 --out plain");
  train("--epochs 0 --embed 2 --vectors vectors");
  Tensor expected = load_checkpoint(path("plain")).tensors.at("embedding.weight");
  std::ranges::copy(std::array{0.5F, -2.0F}, expected.values().last(2).begin());
  CHECK(load_checkpoint(path("model")).tensors.at("embedding.weight") == expected);
  fails("train --train train.txt --embed 3 --vectors vectors", "vectors:1:");
}

TEST_CASE_FIXTURE(Project, "an output that cannot be written fails before training") {
  CHECK_FALSE(
      contains(fails("train --train train.txt --out no/model", "cannot write").err, "epoch"));
  std::filesystem::create_directory(path("model.last"));
  fails("train --train train.txt --out model", "model.last: found a directory");
  CHECK_FALSE(exists(path("model")));
}

TEST_CASE_FIXTURE(Project, "an input file is never overwritten") {
  train();
  const std::string trees = read("train.txt");
  const std::string latest = read("model.last");
  std::filesystem::create_symlink("train.txt", path("link"));
  write("dev.last", trees);
  for (const std::string arguments :
       {"--train train.txt --out ./train.txt", "--train train.txt --out link",
        "--train - --out train.txt <train.txt", "--train dev.txt --dev dev.last --out dev",
        "--train dev.txt --vectors train.txt --out train.txt",
        "--train train.txt --resume model.last --out model.last"}) {
    fails("train " + arguments, "would overwrite the input", 2);
  }
  CHECK(read("train.txt") == trees);
  CHECK(read("dev.last") == trees);
  CHECK(read("model.last") == latest);
}

TEST_CASE_FIXTURE(Project, "a run that diverges fails and leaves the old checkpoint") {
  train();
  const std::string before = read("model");
  fails("train --train train.txt --out model --optimizer sgd --learning-rate 1e38" + tiny,
        "not finite");
  // Here the only step is the one that overflows.
  fails(
      "train --train train.txt --out model --optimizer sgd --learning-rate 3e38 --l2 100 --batch "
      "60 --epochs 1" +
          tiny,
      "not finite");
  CHECK(read("model") == before);
}

TEST_CASE_FIXTURE(Project, "three epochs on the Stanford Sentiment Treebank match the reference") {
  if (kSanitized) {
    std::cout << "SKIPPED: too slow under a sanitizer\n";
    return;
  }
  const auto trees = data_file("sst/train.txt");
  if (!trees) return;
  std::filesystem::create_directory_symlink(absolute(*trees).parent_path(), path("sst"));
  const Json report = json("train --train sst/train.txt --dev sst/dev.txt --epochs 3 --out model");
  MESSAGE(report.dump());
  const Json best = best_of(report["epochs"]);
  CHECK(best["dev_root_accuracy"] >= 0.45);
  CHECK(best["dev_node_accuracy"] >= 0.81);
  check_same_accuracy(json("eval --checkpoint model --data sst/dev.txt"), best);
}

}  // namespace
}  // namespace copse
