#pragma once

// The protocol that all workers have; `protocol.py` repeats it.
//
// A worker makes one pass over its samples to warm up, then one more for each line on its standard
// input. It answers each pass, the first included, with a line of JSON.

#include <functional>
#include <memory>
#include <span>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "bench/job.h"
#include "bench/treebank.h"

namespace bench {

/// A model in some framework, ready to run.
class Worker {
 public:
  virtual ~Worker() = default;

  /// Returns the loss per tree. In training it also updates the weights.
  virtual float run_batch(std::span<const Tree> batch) = 0;

  /// For a worker that overlaps batches, and so has returned 0 for each: finishes the pass, and
  /// returns the sum of the losses of its trees.
  virtual double collect_losses() { return 0; }

  /// Called just before and after a pass, and not timed. `end_pass` returns extra keys to report.
  /// Its `seconds.saved`, if it has that, is taken off the time.
  virtual void begin_pass() {}
  virtual nlohmann::json end_pass() { return nlohmann::json::object(); }
};

using WorkerFactory = std::function<std::unique_ptr<Worker>(const Job&, const Sizes&)>;

/// Runs and times a pass, and returns its report.
using Pass = std::function<nlohmann::json()>;

/// A worker's `main`. It parses the options, loads the data by calling `start`, and returns the
/// exit status once standard input ends. It adds the memory in use to each report.
int serve_passes(CLI::App& app, int argc, char** argv, const std::function<Pass()>& start);
/// Likewise for a model of trees. It adds their options to those that `app` has.
int serve(CLI::App& app, int argc, char** argv, const WorkerFactory& make_worker);

}  // namespace bench
