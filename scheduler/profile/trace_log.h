#pragma once

#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <copse/profile.h>

#include "devices/device.h"

namespace copse::detail {

struct FinishedRound;

/// A stretch of one track's time.
struct Span {
  enum class Kind : std::uint8_t { record, plan, forward, backward, update };

  Kind kind;
  Track track;
  Instant begin, end;
  // For a tile of a step.
  std::string op;  ///< The one that the user wrote to get its first instruction.
  bool is_heavy = false;
  StepId step{0};
  std::uint32_t rows = 0, ops = 0;
};

/// One round, cut down to what can be drawn. Positions are within its own lists.
struct Snapshot {
  struct Node {
    std::string text;
    BucketId bucket;
    std::vector<std::uint32_t> inputs;
    StepId step;
  };
  struct Product {
    StepId step;
    std::uint32_t depth, rows;
    std::string text;
  };
  /// A product in a sample. Its parent is the one that needs it most urgently.
  struct TreeNode {
    std::uint32_t parent;
    StepId step;
    std::string text;
  };

  explicit Snapshot(const FinishedRound& round);

  std::vector<Node> recorded, rewritten;  ///< The first nodes and the first instructions.
  std::size_t node_count = 0, instruction_count = 0;
  std::vector<Product> products;  ///< The first heavy steps of the forward pass, by depth.
  std::size_t product_count = 0;
  std::vector<std::vector<TreeNode>> trees;  ///< Each with parents before their children.
};

/// What tracing keeps beside figures. It is bounded.
struct TraceLog {
  static constexpr std::size_t kMostSpans = 20'000;

  void add(Span span);
  void add(const FinishedRound& round);
  /// Keeps the earliest spans, in order, and the larger snapshot.
  TraceLog& operator+=(const TraceLog& other);
  /// A graph counts as recording from one round to the next, though its thread may run other graphs
  /// meanwhile. This cuts each such span down to its last stretch, since viewers need spans to
  /// nest.
  void clip_recording();

  std::vector<Span> spans;
  Index spans_left_out = 0;
  std::optional<Snapshot> snapshot;
};

/// Throws in the name of `where` if there is none.
const TraceLog& trace_of(const Profile& profile, const char* where);

}  // namespace copse::detail
