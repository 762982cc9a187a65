#pragma once

// What the commands find, and how it is printed for people and for scripts.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <copse/profile.h>

#include "samples/tree_lstm/cli/evaluate.h"

namespace tree_lstm {

struct EpochReport {
  Index epoch = 0;  ///< Counted from 1.
  double loss = 0;  ///< The mean per tree.
  double trees_per_second = 0;
  Score dev;  ///< Empty without dev trees.
};

struct TrainReport {
  Architecture architecture;
  Index trees = 0;
  Index skipped = 0;
  std::vector<EpochReport> epochs;  ///< Without those before a resumption.
  Index best_epoch = 0;
  std::vector<Index> trees_per_rank;  ///< In the last epoch.
  double bytes_per_step = 0;          ///< Sent by rank 0, in the last epoch.
  std::string checkpoint;             ///< Empty if nothing was saved.
};

struct EvalReport {
  Index trees = 0;
  Index skipped = 0;
  Score score;
};

struct InspectReport {
  Index trees = 0;
  Index skipped = 0;
  Index nodes = 0;
  Index leaves = 0;
  Index max_depth = 0;
  Index max_children = 0;
  Index distinct_words = 0;
  Index distinct_labels = 0;
  bool binary = true;
};

/// One pass over the trees.
struct Pass {
  double seconds = 0;
  double loss = 0;  ///< The mean per tree.
  copse::Profile profile;
};

struct ProfileReport {
  Cell cell;
  int threads = 0;
  Index trees = 0;
  Index skipped = 0;
  Index batches = 0;
  Pass median;
  copse::Profile traced;  ///< From one more pass, with tracing on.
  std::vector<copse::SweepPoint> sweep;
  std::optional<copse::Profile> before;
};

/// The profile in a file that `profile --json` has printed.
copse::Profile read_profile(const std::filesystem::path& path);

void print_report(const TrainReport& report, bool as_json);
void print_report(const EvalReport& report, bool as_json);
void print_report(const InspectReport& report, bool as_json);
void print_report(const ProfileReport& report, bool as_json);

/// These make a line for the log.
std::string describe(const EpochReport& epoch, Index epochs);
std::string describe(const Architecture& architecture);

/// `text` as a JSON string, quotes included.
std::string json_string(std::string_view text);

}  // namespace tree_lstm
