// Serves a tree-LSTM to client threads through a request queue, and measures how well.

#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "samples/common/console.h"
#include "samples/serve_trees/experiments.h"
#include "samples/tree_lstm/cli/pipeline.h"

namespace serve_trees {
namespace {

using samples::print;

struct Settings {
  tree_lstm::Options model;
  copse::QueueOptions queue;
  std::size_t requests = 2560;
  std::size_t clients = 8;
  std::vector<double> loads{0.1, 0.3, 0.5, 0.7, 0.9, 1.2};
  bool prometheus = false;
};

void add_options(CLI::App& app, Settings& settings) {
  const auto add_count = [&](const char* name, auto& count, const char* help) {
    app.add_option(name, count, help)->check(CLI::Range(1, 1 << 24));
  };
  app.option_defaults()->always_capture_default();
  app.add_option("--data", settings.model.data, "A file of labelled trees")->required();
  app.add_option("--checkpoint", settings.model.checkpoint, "Weights; random ones without it");
  add_count("--embed", settings.model.embed, "The width of a word's vector, 300 by default");
  add_count("--hidden", settings.model.hidden, "The width of a state, 150 by default");
  add_count("--threads", settings.model.executor.threads, "Per batch; every core by default");
  add_count("--max-batch", settings.queue.max_batch, "Requests per batch");
  add_count("--max-queued", settings.queue.max_queued, "Requests that may wait");
  add_count("--max-running", settings.queue.max_running, "Batches that may run at once");
  app.add_flag("--parallel-recording", settings.queue.parallel_recording,
               "Let each running batch record its own requests");
  app.add_option_function<unsigned>(
      "--max-wait",
      [&](unsigned wait) { settings.queue.max_wait = std::chrono::microseconds(wait); },
      "Microseconds that a request may be held back; none by default");
  add_count("--requests", settings.requests, "Per measurement");
  add_count("--clients", settings.clients, "Threads that send requests");
  app.add_option("--loads", settings.loads, "Arrival rates, as shares of the offline throughput")
      ->check(CLI::Range(0.001, 1000.0));
  app.add_flag("--prometheus", settings.prometheus, "End with the queue's counters");
}

/// Returns the offline throughput.
double report_limits(Experiments& experiments, const Settings& settings) {
  constexpr int kRounds = 7;
  const std::size_t batch = settings.queue.max_batch;
  const std::size_t window =
      std::min<std::size_t>(batch * (settings.queue.max_running + 2), settings.queue.max_queued);
  std::vector<double> offline, saturated, shares;
  for (int round = 0; round < kRounds; ++round) {  // In turns, so that noise hits both alike.
    offline.push_back(experiments.offline(settings.requests, batch));
    saturated.push_back(experiments.saturated(settings.requests, window));
    shares.push_back(saturated.back() / offline.back());
  }
  print(
      fmt::format("- Offline, in batches of {}: {:.0f} trees/s.\n", batch, quantile(offline, 0.5)));
  print(fmt::format("- Through the saturated queue: {:.0f} trees/s, {:.0f}% of offline.\n",
                    quantile(saturated, 0.5), 100 * quantile(shares, 0.5)));
  print(
      fmt::format("- The idle queue adds {:.0f} us to a request.\n",
                  1e6 * experiments.idle_overhead(std::min<std::size_t>(settings.requests, 512))));
  return quantile(offline, 0.5);
}

void report_loads(Experiments& experiments, const Settings& settings, double offline) {
  print(
      "\n| load | offered/s | queue: answers/s | p50 ms | p99 ms | rejected "
      "| one at a time: answers/s | p50 ms | p99 ms |\n"
      "|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  const auto cells = [](const Outcome& outcome) {
    return fmt::format("{:.0f} | {:.2f} | {:.2f}", outcome.per_second, 1e3 * outcome.p50,
                       1e3 * outcome.p99);
  };
  for (const double share : settings.loads) {
    const Load load{share * offline, settings.requests, settings.clients};
    const Outcome queued = experiments.queued(load);
    print(fmt::format("| {:.0f}% | {:.0f} | {} | {} | {} |\n", 100 * share, load.per_second,
                      cells(queued), queued.rejected, cells(experiments.one_at_a_time(load))));
  }
}

void serve(const Settings& settings) {
  auto [pipeline, treebank] = tree_lstm::load_model_and_trees(settings.model);
  const auto trees = tree_lstm::examples_for_scoring(pipeline.lexicon, std::move(treebank));
  const Service service(pipeline.model, trees);
  copse::Executor executor(settings.model.executor);
  copse::RequestQueue queue(executor, settings.queue);
  Experiments experiments(service, executor, queue);
  report_loads(experiments, settings, report_limits(experiments, settings));
  if (settings.prometheus) print('\n' + to_prometheus(queue.stats()));
}

int run(int argc, char** argv) {
  CLI::App app{"Serves a tree-LSTM to clients with Poisson arrivals, and measures it."};
  Settings settings;
  add_options(app, settings);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  serve(settings);
  return 0;
}

}  // namespace
}  // namespace serve_trees

int main(int argc, char** argv) {
  try {
    return serve_trees::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "copse-serve-trees: " << error.what() << '\n';
    return 1;
  }
}
