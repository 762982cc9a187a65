// copse-tree-lstm under Open MPI's launcher, over shared memory, and over TCP between two network
// namespaces that the test makes.

#include <csignal>
#include <numeric>
#include <optional>

#include <fmt/format.h>

#include "tests/nn/parallel/two_hosts.h"
#include "tests/samples/project.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

class Job : public Project {
 protected:
  static inline const std::string train_command = COPSE_TREE_LSTM " train --train train.txt" + tiny;

  Process launch(const std::string& arguments) const {
    // The timeout turns a hang into a failure.
    const std::string options = COPSE_MPIRUN
        " --allow-run-as-root --oversubscribe --bind-to none --timeout 120 "
        "--mca pml ob1 --mca mpi_yield_when_idle 1 ";
    if (!hosts_) {
      return {"env",
              options + "--mca plm isolated --mca btl self,vader --mca oob_tcp_if_include lo " +
                  arguments,
              path(".")};
    }
    return {"env", hosts_->launch(options) + arguments, path(".")};
  }

  /// From now on, each of two ranks has a host of its own. Returns false if that is not allowed.
  bool use_two_hosts() {
    if (hosts_.emplace(path(".")).exist()) return true;
    MESSAGE("SKIPPED: making network namespaces needs root and iproute2");
    return false;
  }
  std::int64_t bytes_on_wire() const { return hosts_.value().bytes_on_wire(); }

  Outcome train_on(int ranks, const std::string& arguments) const {
    Outcome outcome =
        launch(fmt::format("-n {} {} --json {}", ranks, train_command, arguments)).finish();
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome;
  }

  std::vector<Tensor> weights(const std::string& file) const {
    std::vector<Tensor> all;
    for (const auto& [name, tensor] : load_checkpoint(path(file), "optimizer.").tensors) {
      all.push_back(tensor);
    }
    return all;
  }

  void check_resuming_after_kill() const {
    const std::string settings = " --optimizer kfac --out model --epochs ";
    Process job =
        launch(fmt::format(R"(-n 1 {0} : -n 1 sh -c 'echo $$ > victim; exec "$0" "$@"' {0})",
                           train_command + settings + "1000000"));
    job.await("epoch 3/");
    REQUIRE(::kill(std::stoi(read("victim")), SIGKILL) == 0);
    CHECK(job.finish().status == 128 + SIGKILL);

    const int saved = std::stoi(load_checkpoint(path("model.last")).metadata.at("epoch"));
    CHECK(saved >= 2);
    train_on(2, settings + std::to_string(saved + 1) + " --resume model.last");
    train_on(2, settings + std::to_string(saved + 1) + " --out whole");
    CHECK(read("model.last") == read("whole.last"));
  }

 private:
  std::optional<TwoHosts> hosts_;
};

TEST_CASE_FIXTURE(Job, "two and three ranks train one process's weights, and one reports") {
  write("train.txt", random_trees(41, 1));  // The last batch has one tree.
  for (const std::string method : {"sgd --momentum 0.5", "kfac"}) {
    const std::string settings =
        "--dev dev.txt --epochs 2 --batch 10 --dropout 0 --optimizer " + method;
    const Json alone = train(settings + " --out alone");
    for (const int ranks : {2, 3}) {
      CAPTURE(method);
      CAPTURE(ranks);
      const Outcome outcome = train_on(ranks, settings + " --out model");
      CHECK(error(weights("model.last"), weights("alone.last")) < 1e-4);
      CHECK(outcome.err.find("epoch 2/") == outcome.err.rfind("epoch 2/"));
      const Json report = Json::parse(outcome.out);
      const auto shares = report["trees_per_rank"].get<std::vector<int>>();
      CHECK(std::ssize(shares) == ranks);
      CHECK(std::accumulate(shares.begin(), shares.end(), 0) == 41);
      CHECK(std::ranges::min(shares) > 0);
      CHECK(report["bytes_per_step"] > 0);
      CHECK(report["epochs"][1]["loss"] ==
            doctest::Approx(alone["epochs"][1]["loss"].get<double>()).epsilon(1e-4));
      CHECK(report["epochs"][1]["dev_node_accuracy"] == alone["epochs"][1]["dev_node_accuracy"]);
    }
  }
}

TEST_CASE_FIXTURE(Job, "an error on one rank ends the job with its message") {
  write("other.txt", random_trees(kTrainTrees, 7));
  const auto check = [&](const std::string& first, const std::string& second, const char* message) {
    const Outcome outcome =
        launch(fmt::format("-n 1 {0} {1} : -n 1 {0} {2}", train_command, first, second)).finish();
    INFO(outcome.err);
    CHECK(outcome.status >= 1);
    CHECK(outcome.status <= 2);
    CHECK(contains(outcome.err, message));
  };
  check("", "--train absent.txt", "rank 1: absent.txt");
  check("--out absent/model", "--out absent/model", "rank 0: absent/model");
  check("", "--train other.txt", "rank 1: its trees, options or checkpoint differ");
  check("", "--optimizer kfac", "rank 1: its trees, options or checkpoint differ");
  check("", "--hidden 9", "but rank 1 has");
  check("--train -", "--train -", "only one rank gets standard input");
}

TEST_CASE_FIXTURE(Job, "after a rank is killed, the run resumes to the same bytes") {
  check_resuming_after_kill();
}

TEST_CASE_FIXTURE(Job, "two hosts train one process's weights over TCP, and resume after a kill") {
  if (!use_two_hosts()) return;
  const std::string settings = "--epochs 2 --batch 10 --optimizer sgd";
  train(settings + " --out alone");
  const Json report = Json::parse(train_on(2, settings + " --out shared").out);
  CHECK(error(weights("shared.last"), weights("alone.last")) < 1e-4);
  constexpr int kSteps = 2 * kTrainTrees / 10;
  CHECK(bytes_on_wire() > kSteps * report["bytes_per_step"].get<double>());
  check_resuming_after_kill();
}

}  // namespace
}  // namespace copse
