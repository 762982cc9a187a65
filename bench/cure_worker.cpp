#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

#include "bench/cures.h"
#include "bench/worker.h"

namespace bench {
namespace {

class CureWorker {
 public:
  CureWorker(const CureTrial& trial, bool cured)
      : cause_(trial.cause), writing_(trial.write(cured)), executor_(options_for(writing_)) {}

  nlohmann::json run_pass() {
    constexpr int kRuns = 20;
    const copse::Profile profile = profile_run(executor_, writing_);
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < kRuns; ++run) writing_.run(executor_);
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    const auto found = std::ranges::find(profile.findings, cause_, &copse::Finding::cause);
    return {{"samples", 1},
            {"loss", 0},  // Some cures change the model.
            {"efficiency", profile.efficiency},
            {"estimated_seconds", profile.estimated_seconds},
            {"speedup", found == profile.findings.end() ? 1 : found->speedup},
            {"seconds", {{"wall", wall.count() / kRuns}}}};
  }

 private:
  static copse::ExecutorOptions options_for(const Writing& writing) {
    copse::ExecutorOptions options = writing.options;
    options.threads = 1;
    options.reuse_plans = false;  // Graphs recur here only because the runs do.
    return options;
  }

  copse::Finding::Cause cause_;
  Writing writing_;
  copse::Executor executor_;
};

int run(int argc, char** argv) {
  std::string name;
  bool cured = false;
  CLI::App app{"Times a model before or after a cure, one pass per line of input."};
  app.add_flag_callback(
      "--list",
      [] {
        for (const CureTrial& each : cure_trials()) std::cout << each.name << '\n';
        throw CLI::Success();
      },
      "Print the models");
  app.add_option("--model", name)->required();
  app.add_flag("--cured", cured, "Follow the profile's advice");
  return serve_passes(app, argc, argv, [&]() -> Pass {
    const auto trial = std::ranges::find(cure_trials(), name, &CureTrial::name);
    if (trial == cure_trials().end()) {
      throw std::invalid_argument("there is no model '" + name + "'");
    }
    return [worker = std::make_shared<CureWorker>(*trial, cured)] { return worker->run_pass(); };
  });
}

}  // namespace
}  // namespace bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring an option would escape.
int main(int argc, char** argv) { return bench::run(argc, argv); }
