#include <fmt/format.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

const std::string one_pass = "profile --data train.txt --repeat 1" + tiny + " ";

TEST_CASE_FIXTURE(Project, "profile reports the totals of one pass") {
  const Json report = json(one_pass + "--limit 50 --batch 20");
  CHECK(report["trees"] == 50);
  CHECK(report["batches"] == 3);
  for (const char* key : {"trees_per_second", "recorded_ops", "kernels", "matmul_kernels",
                          "matmul_lower_bound", "gflops", "peak_bytes"}) {
    CHECK_MESSAGE(report.at(key) > 0, key);
  }
  for (const char* key : {"record", "plan", "execute", "total"}) {
    CHECK_MESSAGE(report["seconds"].at(key) > 0, key);
  }
  CHECK(report["matmul_kernels"] >= report["matmul_lower_bound"]);
  const Json repeated = json(one_pass + "--limit 50 --batch 20 --repeat 4");
  CHECK(repeated["recorded_ops"] == report["recorded_ops"]);
  CHECK(repeated["kernels"] == report["kernels"]);
}

TEST_CASE_FIXTURE(Project, "kernels per tree fall as the batch grows") {
  for (const std::string settings : {"--model binary", "--model child-sum", "--mode train"}) {
    CAPTURE(settings);
    const auto kernels = [&](int batch) {
      return json(fmt::format("{}{} --batch {}", one_pass, settings, batch))["kernels"].get<int>();
    };
    const int of_six = kernels(6);
    CHECK(3 * of_six < kernels(1));
    CHECK(5 * kernels(60) < of_six);
  }
}

TEST_CASE_FIXTURE(Project, "profile --parallel runs groups, with one loss at any thread count") {
  for (const std::string mode : {"infer", "train"}) {
    const std::string settings = fmt::format("{}--batch 30 --mode {}", one_pass, mode);
    const Json plain = json(settings), alone = json(settings + " --parallel --threads 1");
    const Json shared = json(settings + " --parallel --threads 2");
    CHECK(shared["loss"] == alone["loss"]);
    CHECK(shared["loss"] == doctest::Approx(plain["loss"].get<double>()).epsilon(1e-4));
    const int groups = mode == "train" ? 2 : shared["threads"].get<int>();
    CHECK(shared["traced"]["evaluations"] == groups * plain["batches"].get<int>());
  }
}

TEST_CASE_FIXTURE(Project, "the switches reach the executor") {
  const Json standard = json(one_pass);
  CHECK(json(one_pass + "--policy none")["kernels"] > 20 * standard["kernels"].get<int>());
  CHECK(json(one_pass + "--no-fusion")["kernels"] > standard["kernels"]);
  CHECK(standard["repeated_ops"] > 0);
  CHECK(json(one_pass + "--no-dedup")["repeated_ops"] == 0);
  CHECK(json(one_pass + "--threads 1")["threads"] == 1);
}

TEST_CASE_FIXTURE(Project, "train mode adds the backward pass and the update") {
  const Json inference = json(one_pass);
  const Json training = json(one_pass + "--mode train");
  CHECK(training["matmul_kernels"] > inference["matmul_kernels"]);
  CHECK(training["peak_bytes"] > inference["peak_bytes"]);
  CHECK(training["loss"] < inference["loss"]);
}

TEST_CASE_FIXTURE(Project, "--limit reads no further than it must") {
  write("train.txt", "(0 a)\n(1 b)\n(1 a b c)\n");
  CHECK(json(one_pass + "--limit 2")["trees"] == 2);
}

}  // namespace
}  // namespace copse
