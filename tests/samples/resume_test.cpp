#include <csignal>
#include <thread>

#include <sys/stat.h>

#include <copse/checkpoint.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

TEST_CASE_FIXTURE(Project, "a resumed run gives the bytes of an uninterrupted one") {
  for (const std::string settings :
       {"--seed 7 --batch 9", "--optimizer adam --model child-sum --dropout 0.3",
        "--optimizer sgd --momentum 0.9 --l2 0.01", "--optimizer kfac --damping 0.5"}) {
    CAPTURE(settings);
    const Json whole = train("--dev dev.txt --epochs 3 --out whole " + settings);
    train("--dev dev.txt " + settings);
    // The settings come from the checkpoint.
    const Json rest =
        json("train --train train.txt --dev dev.txt --epochs 3 --resume model.last --out model");
    REQUIRE(rest["epochs"].size() == 2);
    CHECK(rest["epochs"][1]["loss"] == whole["epochs"][2]["loss"]);
    CHECK(read("model") == read("whole"));
    CHECK(read("model.last") == read("whole.last"));
  }
}

TEST_CASE_FIXTURE(Project, "the .last file alone restores an earlier best epoch") {
  write("dev.txt", "(unheard-of w1)");  // All epochs tie, so the first stays the best.
  REQUIRE(train("--dev dev.txt --epochs 3 --out whole")["best_epoch"] == 1);
  train("--dev dev.txt --epochs 2");
  std::filesystem::remove(path("model"));
  train("--dev dev.txt --epochs 3 --resume model.last --out moved");
  CHECK(read("moved") == read("whole"));
  CHECK(read("moved.last") == read("whole.last"));
}

TEST_CASE_FIXTURE(Project, "--resume finds the .last file, and may have nothing left to do") {
  train("--epochs 0");
  train("--epochs 2 --resume model");
  train("--epochs 2 --out whole");
  CHECK(train("--epochs 1 --resume model")["epochs"].empty());
  CHECK(read("model.last") == read("whole.last"));
}

TEST_CASE_FIXTURE(Project, "--resume takes a new learning rate") {
  train();
  train("--epochs 2 --resume model.last --learning-rate 0 --out frozen");
  CHECK(read("frozen") == read("model"));
}

TEST_CASE_FIXTURE(Project, "--resume refuses what cannot continue the run") {
  train();
  const std::string command = "train --train train.txt --resume model ";
  fails(command + "--hidden 9", "--hidden: is 9, but the checkpoint has 8");
  fails(command + "--model child-sum", "the checkpoint has binary");
  fails(command + "--optimizer adam", "the checkpoint has adagrad");
  write("other", "(7 w1)");
  fails(command + "--train other", "other: found the label '7'");
  std::filesystem::remove(path("model.last"));
  fails(command, "model: found no training state");
}

TEST_CASE_FIXTURE(Project, "Ctrl-C loses no finished epoch") {
  Process process = start("train --train train.txt --out model --epochs 1000000" + tiny);
  process.await("epoch 2/");
  process.interrupt();
  const Outcome outcome = process.finish();
  CHECK(outcome.status == 128 + SIGINT);

  const int saved = std::stoi(load_checkpoint(path("model.last")).metadata.at("epoch"));
  const std::string next = std::to_string(saved + 1);
  CHECK(saved >= 2);
  CHECK_FALSE(contains(outcome.err, "epoch " + next + "/"));
  train("--resume model.last --epochs " + next);
  train("--out whole --epochs " + next);
  CHECK(read("model.last") == read("whole.last"));
}

TEST_CASE_FIXTURE(Project,
                  "Ctrl-C within an epoch saves it, and the resumed run ends in the same bytes") {
  write("train.txt", random_trees(3000, 1));
  const std::string settings = " --optimizer kfac --batch 2 --dev dev.txt --epochs 2";
  const Json whole = train("--out whole" + settings);
  Process process = start("train --train train.txt --out model" + tiny + settings);
  process.await("training on");
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Any moment must do.
  process.interrupt();
  const Outcome outcome = process.finish();
  if (outcome.status == 0) {
    MESSAGE("SKIPPED: the run ended before the signal");
    return;
  }
  CHECK(outcome.status == 128 + SIGINT);
  CHECK(contains(outcome.err, "go on with --resume model.last"));

  const Json rest = train("--resume model.last" + settings);
  CHECK(rest["epochs"].back()["loss"] == whole["epochs"][1]["loss"]);
  CHECK(rest["epochs"][0]["loss"] == whole["epochs"][2 - rest["epochs"].size()]["loss"]);
  CHECK(read("model") == read("whole"));
  CHECK(read("model.last") == read("whole.last"));
}

TEST_CASE_FIXTURE(Project, "a process that is killed during a save leaves the old files whole") {
  train();
  const std::string best = read("model"), latest = read("model.last");
  // The system kills it as the first new file passes 1,024 bytes.
  REQUIRE(latest.size() > 1024);
  write("limited", "ulimit -c 0; ulimit -f 2; exec \"$@\"");
  const std::string resume = " train --train train.txt --epochs 2 --resume model.last --out model";
  Process killed("sh", "limited '" COPSE_TREE_LSTM "'" + resume, path("."));
  const Outcome outcome = killed.finish();
  CHECK(outcome.status == 128 + SIGXFSZ);
  CHECK(contains(outcome.err, "epoch 2/2"));
  CHECK(read("model") == best);
  CHECK(read("model.last") == latest);

  run(resume);
  train("--epochs 2 --out whole");
  CHECK(read("model.last") == read("whole.last"));
}

TEST_CASE_FIXTURE(Project, "training saves its model though nobody reads its output") {
  REQUIRE(::mkfifo(path("pipe").c_str(), S_IRWXU) == 0);
  // The shell opens the pipe for writing while it is a reader itself, and then stops being one.
  const std::string closed = " 3<>pipe >pipe 2>pipe 3<&-";
  CHECK(start("train --train train.txt --epochs 2 --out model" + tiny + closed).finish().status ==
        1);
  train("--epochs 2 --out whole");
  CHECK(read("model.last") == read("whole.last"));
}

}  // namespace
}  // namespace copse
