#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <optional>
#include <string>

#include <copse/executor.h>
#include <copse/kfac.h>
#include <copse/ops.h>
#include <copse/optimizer.h>

#include "bench/cores.h"
#include "bench/heap.h"
#include "bench/in_groups.h"
#include "bench/initial_weights.h"
#include "bench/peak.h"
#include "bench/worker.h"
#include "bench/workloads.h"

namespace bench {
namespace {

/// Measures one core's peak FLOP/s at this moment. It takes the best of many short bursts, since
/// noise only lowers the figure.
double measure_peak() {
  double best = 0;
  for (int burst = 0; burst < 100; ++burst) {
    const auto start = std::chrono::steady_clock::now();
    const auto flops = static_cast<double>(saturate_multiply_add());
    best = std::max(
        best,
        flops / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

/// A workload, with the initial weights that the other frameworks use too.
class Model {
 public:
  Model(const Job& job, const Sizes& sizes)
      : workload_(make_workload(job.workload, parameters_, sizes)) {
    set_initial_weights(parameters_);
  }

  const copse::ParameterSet& parameters() const { return parameters_; }
  /// What some trees add to the mean loss of their batch.
  copse::Expr loss(copse::Graph& graph, std::span<const Tree> trees, std::size_t batch_size) const {
    thread_local std::vector<copse::Expr> losses;
    losses.clear();
    for (const Tree& tree : trees) workload_->record(graph, tree, losses);
    return copse::sum(losses) / static_cast<float>(batch_size);
  }
  copse::Expr loss(copse::Graph& graph, std::span<const Tree> batch) const {
    return loss(graph, batch, batch.size());
  }

 private:
  copse::ParameterSet parameters_;
  std::unique_ptr<Workload> workload_;
};

class CopseWorker : public Worker {
 public:
  CopseWorker(const Job& job, const Sizes& sizes, const copse::ExecutorOptions& options)
      : executor(options), model(job, sizes) {
    if (job.trains()) {
      optimizer.emplace(executor, model.parameters(), copse::Adagrad{kLearningRate});
    }
  }

  float run_batch(std::span<const Tree> batch) override {
    copse::Graph graph{executor};
    const copse::Expr loss = model.loss(graph, batch);
    if (optimizer) {
      loss.backward();
      optimizer->step();
      return loss.item();
    }
    float value = 0;
    graph.infer({&loss, 1}, {&value, 1});
    return value;
  }

  void begin_pass() override {
    peak_before_ = measure_peak();
    executor.reset_profile();
    saved_before_ = seconds_saved_by_cores();
    allocations_before_ = heap_use().allocations;
  }

  nlohmann::json end_pass() override {
    const std::int64_t allocations = heap_use().allocations - allocations_before_;
    const copse::Profile profile = executor.profile();
    return {{"allocations", allocations},
            {"recorded_ops", profile.recorded_ops},
            {"kernels", profile.kernels},
            {"launches", profile.launches},
            {"matmul_kernels", profile.matmul_kernels},
            {"matmul_lower_bound", profile.matmul_lower_bound},
            {"product_kernel", profile.product_kernel},
            {"flops", profile.flops},
            {"efficiency", profile.efficiency},
            {"estimated_seconds", profile.estimated_seconds},
            {"peak_flops", std::max(peak_before_, measure_peak())},
            {"bytes_copied", profile.bytes_copied},
            {"gathers", profile.gathers},
            {"peak_bytes", profile.peak_bytes},
            {"parallelism", profile.parallelism},
            {"seconds",
             {{"record", profile.seconds.record},
              {"plan", profile.seconds.plan},
              {"execute", profile.seconds.execute},
              {"saved", seconds_saved_by_cores() - saved_before_}}}};
  }

 protected:
  copse::Executor executor;
  Model model;
  std::optional<copse::Optimizer> optimizer;

 private:
  std::int64_t allocations_before_ = 0;
  double peak_before_ = 0, saved_before_ = 0;
};

/// Records, plans and runs each batch on all threads.
class ParallelWorker final : public CopseWorker {
 public:
  using CopseWorker::CopseWorker;

  float run_batch(std::span<const Tree> batch) override {
    sizes_.clear();
    for (const Tree& tree : batch) sizes_.push_back(std::ssize(tree));
    const auto share = [&](copse::Graph& graph, copse::Index i) {
      return model.loss(graph, batch.subspan(i, 1), batch.size());
    };
    return static_cast<float>(run_in_groups(executor, optimizer, std::ssize(batch), share, sizes_));
  }

 private:
  std::vector<copse::Index> sizes_;
};

/// Trains with K-FAC, refreshing the factors from the start as seldom as a long run does.
class KfacWorker final : public CopseWorker {
 public:
  KfacWorker(const Job& job, const Sizes& sizes, const copse::ExecutorOptions& options)
      : CopseWorker(job, sizes, options),
        kfac_(executor, model.parameters(),
              {.first_interval = copse::KfacOptions().last_interval}) {
    optimizer.emplace(executor, model.parameters(), copse::Sgd{copse::Kfac::kLearningRate});
  }

  float run_batch(std::span<const Tree> batch) override {
    copse::Graph graph{executor};
    const copse::Expr loss = model.loss(graph, batch);
    loss.backward();
    kfac_.precondition(std::ssize(batch), copse::Kfac::kLearningRate);
    optimizer->step();
    return loss.item();
  }

 private:
  copse::Kfac kfac_;
};

/// Overlaps the host with the GPU: each thread takes whole batches, and records the next while the
/// GPU runs the previous one.
class GpuWorker final : public CopseWorker {
 public:
  GpuWorker(const Job& job, const Sizes& sizes, const copse::ExecutorOptions& options)
      : CopseWorker(job, sizes, options), threads_(job.threads) {
    if (job.trains() && job.threads > 1) {
      throw std::invalid_argument("a GPU trains from one thread");
    }
  }

  float run_batch(std::span<const Tree> batch) override {
    batches_.push_back(batch);
    return 0;
  }

  double collect_losses() override {
    next_batch_ = 0;
    std::vector<std::future<double>> partial_sums;
    while (std::ssize(partial_sums) + 1 < threads_) {
      partial_sums.push_back(std::async(std::launch::async, [this] { return run_batches(); }));
    }
    double total = run_batches();
    for (std::future<double>& partial : partial_sums) total += partial.get();
    if (optimizer) optimizer->gradient_norm();  // Waits for the last step.
    batches_.clear();
    return total;
  }

 private:
  double run_batches() {
    std::array graphs{copse::Graph(executor), copse::Graph(executor)};
    double total = 0;
    copse::Expr last_loss;
    double last_trees = 0;
    const auto read_last = [&] { total += last_trees > 0 ? last_loss.item() * last_trees : 0; };
    for (std::size_t turn = 0, i = 0; (i = next_batch_++) < batches_.size(); ++turn) {
      copse::Graph& graph = graphs[turn % 2];
      graph.clear();
      const copse::Expr loss = model.loss(graph, batches_[i]);
      if (optimizer) {
        loss.backward();
        optimizer->step();
      } else {
        graph.evaluate({&loss, 1});
      }
      read_last();
      last_loss = loss;
      last_trees = static_cast<double>(batches_[i].size());
    }
    read_last();
    return total;
  }

  int threads_;
  std::vector<std::span<const Tree>> batches_;
  std::atomic<std::size_t> next_batch_ = 0;
};

int run(int argc, char** argv) {
  const std::map<std::string, copse::Policy> policies{{"auto", copse::Policy::automatic},
                                                      {"depth", copse::Policy::depth},
                                                      {"agenda", copse::Policy::agenda},
                                                      {"none", copse::Policy::none}};
  const std::map<std::string, copse::Profiling> levels{{"off", copse::Profiling::off},
                                                       {"counters", copse::Profiling::counters},
                                                       {"trace", copse::Profiling::trace}};
  const std::map<std::string, copse::KernelSet> kernel_sets{{"best", copse::KernelSet::best},
                                                            {"avx2", copse::KernelSet::avx2}};
  std::string kernels = "best";
  std::string policy = "auto";
  std::string profiling = "counters";
  copse::ExecutorOptions options;
  bool kfac = false, parallel = false;

  CLI::App app{"Times a workload in Copse, one pass per line of input."};
  app.add_option("--policy", policy, "Which nodes run together")->check(CLI::IsMember(policies));
  app.add_option("--profiling", profiling, "What to keep track of")->check(CLI::IsMember(levels));
  app.add_flag_callback(
      "--no-fusion", [&] { options.fusion = false; }, "Run each op as a kernel of its own");
  app.add_flag_callback(
      "--no-dedup", [&] { options.dedup = false; }, "Run identical nodes separately");
  app.add_flag_callback(
      "--cuda", [&] { options.device = copse::DeviceKind::cuda; }, "Run on the GPU");
  app.add_flag_callback(
      "--bfloat16", [&] { options.precision = copse::Precision::bfloat16; },
      "Round the factors of products");
  app.add_option("--kernels", kernels, "The CPU's instruction set")
      ->check(CLI::IsMember(kernel_sets));
  app.add_flag("--tf32", options.cuda.tf32, "Let products on the GPU use TF32");
  app.add_flag("--kfac", kfac, "Train with K-FAC, not Adagrad")->excludes("--cuda");
  app.add_flag("--parallel", parallel, "Record on all threads")->excludes("--kfac");
  add_core_options(app);
  return serve(app, argc, argv, [&](const Job& job, const Sizes& sizes) -> std::unique_ptr<Worker> {
    options.policy = policies.at(policy);
    options.profiling = levels.at(profiling);
    options.kernels = kernel_sets.at(kernels);
    options.reuse_plans = false;  // Batches recur here only because the passes do.
    options.threads = job.threads;
    if (parallel) return std::make_unique<ParallelWorker>(job, sizes, options);
    if (options.device == copse::DeviceKind::cuda) {
      return std::make_unique<GpuWorker>(job, sizes, options);
    }
    if (kfac) return std::make_unique<KfacWorker>(job, sizes, options);
    return std::make_unique<CopseWorker>(job, sizes, options);
  });
}

}  // namespace
}  // namespace bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring an option would escape.
int main(int argc, char** argv) { return bench::run(argc, argv); }
