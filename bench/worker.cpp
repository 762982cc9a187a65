#include "bench/worker.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <string>

namespace bench {

namespace {

void add_options(CLI::App& app, Job& job) {
  app.option_defaults()->always_capture_default();
  app.add_option("--trees", job.trees, "A file of trees as integers")
      ->required()
      ->check(CLI::ExistingFile);
  app.add_option("--workload", job.workload, "The model");
  app.add_option("--mode", job.mode, "Whether to add backward and Adagrad")
      ->check(CLI::IsMember({"infer", "train"}));
  const auto add_count = [&](const char* name, int& count, const char* help) {
    app.add_option(name, count, help)->check(CLI::PositiveNumber);
  };
  add_count("--limit", job.limit, "The most trees to read");
  add_count("--embed", job.embed, "The width of a word's vector");
  add_count("--hidden", job.hidden, "The width of a state");
  add_count("--batch", job.batch, "Trees per batch");
  add_count("--threads", job.threads, "The most threads to use");
}

/// Reads /proc, and returns 0 without it. `getrusage` would count the parent process's memory too.
std::size_t resident_bytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == key) status >> kibibytes;
  }
  return kibibytes * 1024;
}

nlohmann::json run_pass(Worker& worker, std::span<const Tree> trees, std::size_t batch_size) {
  double loss = 0;
  int batches = 0;
  worker.begin_pass();
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t first = 0; first < trees.size(); first += batch_size, ++batches) {
    const auto batch = trees.subspan(first, std::min(batch_size, trees.size() - first));
    loss += worker.run_batch(batch) * static_cast<double>(batch.size());
  }
  loss += worker.collect_losses();
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;

  nlohmann::json report = worker.end_pass();
  report.emplace("seconds", nlohmann::json::object());
  report["samples"] = trees.size();
  report["batches"] = batches;
  report["loss"] = loss / static_cast<double>(trees.size());
  report["seconds"]["wall"] = wall.count() - report["seconds"].value("saved", 0.0);
  return report;
}

}  // namespace

int serve_passes(CLI::App& app, int argc, char** argv, const std::function<Pass()>& start) {
  try {
    app.parse(argc, argv);
    const Pass pass = start();
    std::ofstream("/proc/self/clear_refs") << 5;  // Forgets the peak of loading.
    const std::size_t at_rest = resident_bytes("VmRSS:");
    std::string request;
    do {
      nlohmann::json report = pass();
      report["peak_resident_bytes"] = resident_bytes("VmHWM:");
      report["resident_bytes_at_rest"] = at_rest;
      std::cout << report << '\n' << std::flush;
    } while (std::getline(std::cin, request));
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

int serve(CLI::App& app, int argc, char** argv, const WorkerFactory& make_worker) {
  Job job;
  add_options(app, job);
  Treebank treebank;
  std::unique_ptr<Worker> worker;
  return serve_passes(app, argc, argv, [&]() -> Pass {
    treebank = read_treebank(job.trees, job.limit);
    worker = make_worker(job, {static_cast<int>(treebank.spellings.size()), treebank.labels,
                               job.embed, job.hidden, treebank.spellings});
    return [&] { return run_pass(*worker, treebank.trees, job.batch); };
  });
}

}  // namespace bench
