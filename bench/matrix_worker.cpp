#include <chrono>
#include <fstream>
#include <optional>
#include <string>
#include <utility>

#include <copse/copse.h>

#include "bench/in_groups.h"
#include "bench/initial_weights.h"
#include "bench/matrix_workloads.h"
#include "bench/worker.h"

namespace bench {
namespace {

/// Adam's rate. Like Adagrad's, it is low to keep rounding differences small.
constexpr float kAdamRate = 1e-4F;

struct MatrixJob {
  std::filesystem::path samples;
  std::string workload = "gin", mode = "infer";
  int batch = 50, threads = 1;
  bool cuda = false, parallel = false;
};

class MatrixWorker {
 public:
  explicit MatrixWorker(const MatrixJob& job)
      : executor_({.threads = job.threads,
                   .device = job.cuda ? copse::DeviceKind::cuda : copse::DeviceKind::cpu,
                   // Single samples share forms. Batches recur only because the passes do.
                   .reuse_plans = job.batch == 1}),
        workload_(make_matrix_workload(job.workload, parameters_)),
        batch_(job.batch),
        is_parallel_(job.parallel) {
    set_initial_weights(parameters_);
    std::ifstream file(job.samples);
    for (std::string line; std::getline(file, line); ++count_) {
      workload_->add_sample(nlohmann::json::parse(line));
    }
    if (job.mode != "train") return;
    if (job.workload.starts_with("transformer")) {
      optimizer_.emplace(executor_, parameters_, copse::Adagrad{kLearningRate});
    } else {
      optimizer_.emplace(executor_, parameters_, copse::Adam{kAdamRate});
    }
  }

  nlohmann::json run_pass() {
    executor_.reset_profile();
    double loss = 0;
    int batches = 0;
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t first = 0; first < count_; first += batch_, ++batches) {
      const std::size_t size = std::min(batch_, count_ - first);
      loss += is_parallel_ ? run_parallel_batch(first, size) : run_batch(first, size);
    }
    loss += take_last_loss();
    if (optimizer_) optimizer_->gradient_norm();  // Waits for a GPU's last step.
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    const copse::Profile profile = executor_.profile();
    return {{"samples", count_},
            {"batches", batches},
            {"loss", loss / static_cast<double>(count_)},
            {"kernels", profile.kernels},
            {"launches", profile.launches},
            {"flops", profile.flops},
            {"efficiency", profile.efficiency},
            {"advice", profile.findings.empty() ? 1 : profile.findings.front().speedup},
            {"estimated_seconds", profile.estimated_seconds},
            {"seconds",
             {{"wall", wall.count()},
              {"record", profile.seconds.record},
              {"plan", profile.seconds.plan},
              {"execute", profile.seconds.execute}}}};
  }

 private:
  /// Returns the total loss of the batch before, so that a GPU runs while the host records.
  double run_batch(std::size_t first, std::size_t size) {
    const bool overlaps = executor_.options().device != copse::DeviceKind::cpu;
    const double early_loss = overlaps ? 0 : take_last_loss();
    auto graph = std::make_unique<copse::Graph>(executor_);
    losses_.clear();
    for (std::size_t i = 0; i < size; ++i) losses_.push_back(workload_->loss(*graph, first + i));
    const copse::Expr loss = copse::mean(losses_);
    if (optimizer_) {
      loss.backward();
      optimizer_->step();
    } else if (overlaps) {
      graph->evaluate({&loss, 1});
    } else {
      graph->infer({&loss, 1});
    }
    const double late_loss = take_last_loss();
    last_ = {std::move(graph), loss, size};
    return early_loss + late_loss;
  }

  double take_last_loss() {
    const QueuedBatch batch = std::exchange(last_, {});
    return batch.graph ? batch.mean_loss.item() * static_cast<double>(batch.size) : 0;
  }

  /// Returns the batch's total loss.
  double run_parallel_batch(std::size_t first, std::size_t size) {
    const auto count = static_cast<copse::Index>(size);
    const auto share = [&](copse::Graph& graph, copse::Index i) {
      return workload_->loss(graph, first + i) / count;
    };
    return run_in_groups(executor_, optimizer_, count, share) * static_cast<double>(size);
  }

  struct QueuedBatch {
    std::unique_ptr<copse::Graph> graph;
    copse::Expr mean_loss;
    std::size_t size = 0;
  };

  copse::Executor executor_;
  copse::ParameterSet parameters_;
  std::unique_ptr<MatrixWorkload> workload_;
  std::optional<copse::Optimizer> optimizer_;
  std::size_t batch_, count_ = 0;
  bool is_parallel_;
  std::vector<copse::Expr> losses_;
  QueuedBatch last_;
};

int run(int argc, char** argv) {
  MatrixJob job;
  CLI::App app{"Times a model of matrices in Copse, one pass per line of input."};
  app.add_option("--samples", job.samples, "JSON Lines")->required()->check(CLI::ExistingFile);
  app.add_option("--workload", job.workload, "The model");
  app.add_option("--mode", job.mode)->check(CLI::IsMember({"infer", "train"}));
  app.add_option("--batch", job.batch, "Samples per batch")->check(CLI::PositiveNumber);
  app.add_option("--threads", job.threads, "The most threads to use")->check(CLI::PositiveNumber);
  app.add_flag("--cuda", job.cuda, "Run on the GPU");
  app.add_flag("--parallel", job.parallel, "Record on all threads");
  return serve_passes(app, argc, argv, [&]() -> Pass {
    return [worker = std::make_shared<MatrixWorker>(job)] { return worker->run_pass(); };
  });
}

}  // namespace
}  // namespace bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring an option would escape.
int main(int argc, char** argv) { return bench::run(argc, argv); }
