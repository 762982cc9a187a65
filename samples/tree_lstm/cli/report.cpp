#include "samples/tree_lstm/cli/report.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "samples/common/console.h"
#include "samples/tree_lstm/cli/options.h"

namespace tree_lstm {
namespace {

using Json = nlohmann::ordered_json;

/// Replaces invalid UTF-8, which JSON cannot hold but a file name may.
std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void print_json(const Json& json) { samples::print(dump(json) + '\n'); }

Json fraction(const Tally& tally) {
  const std::optional<double> accuracy = tally.accuracy();
  return accuracy ? Json(*accuracy) : Json();
}

std::string percentage(const Tally& tally) {
  const std::optional<double> accuracy = tally.accuracy();
  return accuracy ? fmt::format("{:.2f}%", 100 * *accuracy) : "none labelled";
}

std::string percentage_and_counts(const Tally& tally) {
  return fmt::format("{} ({} of {})", percentage(tally), tally.right, tally.total);
}

/// Prints each key of a flat object beside its value.
void print_table(const Json& json) {
  for (const auto& [key, value] : json.items()) {
    samples::print(fmt::format("{:<17}{}\n", key, dump(value)));
  }
}

/// A table with a bar for each speed.
std::string plot(const std::vector<copse::SweepPoint>& sweep) {
  if (sweep.empty()) return "";
  constexpr double kLongestBar = 50;
  const double fastest =
      std::ranges::max(sweep, {}, &copse::SweepPoint::samples_per_second).samples_per_second;
  std::string text = "\npolicy   batch  products  efficiency   trees/s\n";
  for (const auto& [policy, batch, speed, products, efficiency] : sweep) {
    text += fmt::format("{:<7}{:>7}{:>10}{:>11.0f}%{:>10.0f} {:#<{}}\n", policy, batch, products,
                        100 * efficiency, speed, "", std::lround(kLongestBar * speed / fastest));
  }
  return text;
}

}  // namespace

void print_report(const TrainReport& report, bool as_json) {
  if (!as_json) {
    if (report.checkpoint.empty()) return;
    return samples::print(
        fmt::format("saved epoch {} as {}\n", report.best_epoch, report.checkpoint));
  }
  Json epochs = Json::array();
  for (const EpochReport& epoch : report.epochs) {
    epochs.push_back({{"epoch", epoch.epoch},
                      {"loss", epoch.loss},
                      {"trees_per_second", epoch.trees_per_second},
                      {"dev_root_accuracy", fraction(epoch.dev.roots)},
                      {"dev_node_accuracy", fraction(epoch.dev.nodes)}});
  }
  print_json({{"model", kCells.name_of(report.architecture.cell)},
              {"trees", report.trees},
              {"skipped", report.skipped},
              {"epochs", epochs},
              {"best_epoch", report.best_epoch},
              {"trees_per_rank", report.trees_per_rank},
              {"bytes_per_step", report.bytes_per_step}});
}

void print_report(const EvalReport& report, bool as_json) {
  const Score& score = report.score;
  if (!as_json) {
    return samples::print(fmt::format("trees          {}\nroot accuracy  {}\nnode accuracy  {}\n",
                                      report.trees, percentage_and_counts(score.roots),
                                      percentage_and_counts(score.nodes)));
  }
  print_json({{"trees", report.trees},
              {"skipped", report.skipped},
              {"root_accuracy", fraction(score.roots)},
              {"node_accuracy", fraction(score.nodes)},
              {"labelled_roots", score.roots.total},
              {"labelled_nodes", score.nodes.total},
              {"unknown_labels", score.unknown_labels}});
}

void print_report(const InspectReport& report, bool as_json) {
  const Json json{{"trees", report.trees},
                  {"skipped", report.skipped},
                  {"nodes", report.nodes},
                  {"leaves", report.leaves},
                  {"max_depth", report.max_depth},
                  {"max_children", report.max_children},
                  {"distinct_words", report.distinct_words},
                  {"distinct_labels", report.distinct_labels},
                  {"binary", report.binary}};
  as_json ? print_json(json) : print_table(json);
}

copse::Profile read_profile(const std::filesystem::path& path) try {
  std::ifstream file(path);
  if (!file) throw copse::Error("cannot read it: " + std::generic_category().message(errno));
  // No profile is this deep, and printing a value that is could overflow the stack.
  const auto is_shallow = [](int depth, auto /*event*/, auto& /*value*/) { return depth < 16; };
  const Json report = Json::parse(file, is_shallow, false);
  if (!report.contains("traced")) throw copse::Error("it is not the output of 'profile --json'");
  return copse::profile_from_json(report["traced"].dump());
} catch (const std::exception& error) {
  throw copse::Error(path.string() + ": " + error.what());
}

void print_report(const ProfileReport& report, bool as_json) {
  const auto& [seconds, loss, profile] = report.median;
  const double trees_per_second = static_cast<double>(report.trees) / seconds;
  if (!as_json) {
    std::ostringstream text;
    text << fmt::format("model       {}, threads {}\n", kCells.name_of(report.cell), report.threads)
         << fmt::format("speed       {:.0f} trees/s ({} trees in {} batches, {:.1f} ms)\n",
                        trees_per_second, report.trees, report.batches, 1e3 * seconds)
         << report.traced << plot(report.sweep);
    if (report.before) text << '\n' << compare_profiles(*report.before, report.traced);
    return samples::print(text.str());
  }
  Json sweep = Json::array();
  for (const copse::SweepPoint& point : report.sweep) {
    sweep.push_back({{"policy", point.series},
                     {"batch", point.batch},
                     {"trees_per_second", point.samples_per_second},
                     {"matmul_kernels", point.matmul_kernels},
                     {"efficiency", point.efficiency}});
  }
  print_json({{"model", kCells.name_of(report.cell)},
              {"threads", report.threads},
              {"trees", report.trees},
              {"skipped", report.skipped},
              {"batches", report.batches},
              {"loss", loss},
              {"trees_per_second", trees_per_second},
              {"recorded_ops", profile.recorded_ops},
              {"repeated_ops", profile.repeated_ops},
              {"kernels", profile.kernels},
              {"matmul_kernels", profile.matmul_kernels},
              {"matmul_lower_bound", profile.matmul_lower_bound},
              {"gflops", profile.flops / seconds / 1e9},
              {"product_kernel", profile.product_kernel},
              {"bytes_copied", profile.bytes_copied},
              {"peak_bytes", profile.peak_bytes},
              {"seconds",
               {{"record", profile.seconds.record},
                {"plan", profile.seconds.plan},
                {"execute", profile.seconds.execute},
                {"total", seconds}}},
              {"traced", Json::parse(to_json(report.traced))},
              {"comparison", sweep}});
}

std::string describe(const EpochReport& epoch, Index epochs) {
  std::string line = fmt::format("epoch {}/{}: loss {:.3f}, {:.0f} trees/s", epoch.epoch, epochs,
                                 epoch.loss, epoch.trees_per_second);
  if (epoch.dev.nodes.total == 0) return line;
  return fmt::format("{}, dev roots {}, dev nodes {}", line, percentage(epoch.dev.roots),
                     percentage(epoch.dev.nodes));
}

std::string describe(const Architecture& architecture) {
  return fmt::format("{} model, {} words, {} labels, embed {}, hidden {}",
                     kCells.name_of(architecture.cell), architecture.words, architecture.labels,
                     architecture.embed, architecture.hidden);
}

std::string json_string(std::string_view text) { return dump(text); }

}  // namespace tree_lstm
