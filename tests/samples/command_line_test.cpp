#include <array>
#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

TEST_CASE_FIXTURE(Project, "help and version go to standard output") {
  const std::string help = run("--help").out;
  for (const std::string command : {"train", "eval", "predict", "profile", "inspect"}) {
    CHECK(contains(help, command));
    CHECK(contains(run(command + " --help").out, "--skip-invalid"));
  }
  CHECK(run("--version").out == "copse-tree-lstm " COPSE_PROJECT_VERSION "\n");
}

TEST_CASE_FIXTURE(Project, "bad usage has status 2 and names the cause") {
  const std::pair<std::string, std::string> cases[] = {
      {"", "expected a command"},
      {"trian", "trian"},
      {"train", "--train is required"},
      {"eval --data dev.txt", "--checkpoint is required"},
      {"inspect dev.txt --batch 3", "--batch"},
      {"train --train train.txt --batch 0", "--batch: found '0'"},
      {"train --train train.txt --epochs -1", "--epochs: found '-1'"},
      {"train --train train.txt --hidden 2.5", "expected a whole number"},
      {"train --train train.txt --dropout 1", "below 1"},
      {"train --train train.txt --learning-rate nan", "--learning-rate: found 'nan'"},
      {"train --train train.txt --policy best", "auto|depth|agenda|none"},
      {"train --train train.txt --momentum 0.9", "needs --optimizer sgd"},
      {"train --train train.txt --out ''", "expected a file name"},
      {"train --train train.txt --out -", "must name a file"},
      {"train --train - --dev -", "only one file"},
  };
  for (const auto& [arguments, message] : cases) CHECK(fails(arguments, message, 2).out.empty());
}

TEST_CASE_FIXTURE(Project, "a device that the build lacks fails the run") {
  ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
  fails("profile --data dev.txt --device cuda", "CUDA");
}

TEST_CASE_FIXTURE(Project, "a failed write to standard output fails the run") {
  train();
  for (const std::string arguments :
       {"--help", "inspect dev.txt", "eval --checkpoint model --data dev.txt --json",
        "predict --checkpoint model --data dev.txt"}) {
    fails(arguments + " >/dev/full", "cannot write to standard output");
  }
}

TEST_CASE_FIXTURE(Project, "reports are readable without --json") {
  CHECK(run("train --train train.txt --out model --epochs 1" + tiny).out ==
        "saved epoch 1 as model\n");
  CHECK(contains(run("eval --checkpoint model --data dev.txt").out, " of 23)"));
  CHECK(contains(run("inspect dev.txt").out, "max_depth"));
  const std::string profile = run("profile --data dev.txt" + tiny).out;
  CHECK(contains(profile, "trees/s"));
  CHECK(contains(profile, "against a lower bound"));
}

TEST_CASE_FIXTURE(Project, "the progress bar shows only on a terminal") {
  const std::string arguments = "train --train train.txt --epochs 1" + tiny;
  const std::string log = run(arguments).err;
  CHECK(contains(log, "epoch 1/1"));
  CHECK(log.find_first_of("\r\x1b") == std::string::npos);

  const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(terminal >= 0);
  REQUIRE(::grantpt(terminal) == 0);
  REQUIRE(::unlockpt(terminal) == 0);
  run(arguments + " 2>" + ::ptsname(terminal));
  std::string shown;
  std::array<char, 256> buffer{};
  for (ssize_t count = 0; (count = ::read(terminal, buffer.data(), buffer.size())) > 0;) {
    shown.append(buffer.data(), count);
  }
  ::close(terminal);
  CHECK(contains(shown, "epoch 1 [####"));
}

}  // namespace
}  // namespace copse
