#include <optional>
#include <string>
#include <vector>

#include <dynet/init.h>
#include <dynet/training.h>

#include "bench/dynet/workloads.h"
#include "bench/worker.h"

namespace bench::dynet_peer {
namespace {

class DynetWorker final : public Worker {
 public:
  DynetWorker(const Job& job, const Sizes& sizes, const Settings& settings)
      : weights_(settings),
        workload_(make_workload(job.workload, weights_, sizes)),
        classifier_(weights_, (job.workload == "tagger" ? 2 : 1) * sizes.hidden, sizes.labels) {
    if (job.trains()) {
      trainer_.emplace(weights_.collection(), kLearningRate);
      trainer_->clipping_enabled = false;
    }
  }

  float run_batch(std::span<const Tree> batch) override {
    dynet::ComputationGraph graph;
    weights_.bind(graph);
    for (const Tree& tree : batch) workload_->record(graph, tree, classifier_);
    const Expression loss = classifier_.take_loss() / static_cast<float>(batch.size());
    const float value = as_scalar(graph.forward(loss));
    if (trainer_) {
      graph.backward(loss);
      trainer_->update();
    }
    return value;
  }

 private:
  Weights weights_;
  std::unique_ptr<Workload> workload_;
  Classifier classifier_;
  std::optional<dynet::AdagradTrainer> trainer_;
};

void start_dynet(const Settings& settings) {
  dynet::DynetParams parameters;
  parameters.autobatch = settings.autobatch;
  parameters.mem_descriptor = settings.memory;
  dynet::initialize(parameters);
}

int run(int argc, char** argv) {
  std::vector<std::string> assignments;
  CLI::App app{"Times a workload in DyNet, one pass per line of input. It uses one thread."};
  app.add_option("--setting", assignments,
                 "autobatch=agenda|depth|none, gates=split|stacked|builtin, "
                 "inputs=joined|chained|summed, classifier=once|per-node, memory=MB[,MB,MB,MB]");
  return serve(app, argc, argv, [&](const Job& job, const Sizes& sizes) {
    const Settings settings = parse_settings(assignments);
    start_dynet(settings);
    return std::make_unique<DynetWorker>(job, sizes, settings);
  });
}

}  // namespace
}  // namespace bench::dynet_peer

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring an option would escape.
int main(int argc, char** argv) { return bench::dynet_peer::run(argc, argv); }
