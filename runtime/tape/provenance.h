#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <copse/shape.h>

#include "runtime/ir/ids.h"
#include "runtime/support/flat_array.h"
#include "runtime/tape/scope_names.h"

namespace copse::detail {

using IterationId = Id<struct IterationTag>;

/// One pass through a loop that limits how many passes run at once.
struct Iteration {
  IterationId enclosing;  ///< The iteration of an outer such loop, or `kNone`.
  IterationId loop;       ///< The first iteration of its own loop, which stands for the loop.
  Index number;
  Index window;  ///< The loop's `parallel_iterations`.
};

/// Consecutive nodes that were recorded in the same place: from `first_node` up to the next region.
struct Region {
  NodeId first_node{0};
  std::uint32_t sample = 0;
  IterationId iteration = kNone;
  ScopeId scope = kOutermostScope;
  /// How long `Tape::inputs` and `Tape::stored` were when it began.
  std::uint32_t first_input = 0, first_stored = 0;
};

/// The nodes that one call of a public op recorded as its parts.
struct OpCall {
  NodeId first, end;
  const char* op;  ///< One of the library's literals.
};

/// Where in the user's program each node was recorded: in which sample, loop iteration, scope and
/// op. They are kept for ranges of nodes, and so cost most nodes nothing.
class Provenance {
 public:
  /// It may replace the last region, if that has no nodes.
  void begin_region(const Region& region) noexcept;
  const Region& region_of(NodeId node) const;
  /// The first that starts at `node` or later, or null.
  const Region* region_from(NodeId node) const;
  /// The first node after a region, or `kNone` if it is the last.
  NodeId end_of(const Region& region) const {
    return &region == &regions_.back() ? kNone : (&region + 1)->first_node;
  }

  std::uint32_t sample_of(NodeId node) const { return region_of(node).sample; }
  /// Whether any sample but 0 has begun.
  bool has_samples() const { return has_samples_; }

  /// If its `loop` is `kNone`, it is the first iteration of a new loop.
  IterationId add_iteration(const Iteration& iteration);
  bool has_iterations() const { return iterations_.size() > free_iterations_.size(); }
  const Iteration& iteration(IterationId id) const { return iterations_[id].iteration; }
  /// A loop that is under way pins the iterations that it refers to, so that no cut frees them.
  void set_pinned(IterationId id, bool pinned) { iterations_[id].is_pinned = pinned; }

  ScopeNames& scopes() { return scopes_; }
  const ScopeNames& scopes() const { return scopes_; }

  /// The nodes from `first` on are parts of `op`, until `end_call`. Calls do not nest.
  void begin_call(NodeId first, const char* op) { calls_.push_back({first, first, op}); }
  void end_call(NodeId end) { calls_.end()[-1].end = end; }
  /// The op that a node is a part of, or null if it stands for itself.
  const char* op_around(NodeId node) const;
  std::size_t call_count() const { return calls_.size(); }

  /// Gives a node a text, such as a word, for the profiler's pictures.
  void annotate(NodeId node, std::string_view text);
  std::span<const std::pair<NodeId, std::string>> annotations() const { return annotations_; }

  /// Forgets the nodes from `first` on, and the iterations that only they are in.
  void truncate(NodeId first);
  /// Forgets all nodes. The names of scopes stay, since a `Scope` may outlive the recording.
  void clear();

 private:
  struct IterationSlot {
    Iteration iteration;
    NodeId first_node;  ///< None of its nodes is earlier. `kNone` if the slot is free.
    bool is_pinned = false;
  };

  std::vector<Region> regions_{1};
  bool has_samples_ = false;
  IdVector<IterationId, IterationSlot> iterations_;
  std::vector<IterationId> free_iterations_;  // It has room for all.
  ScopeNames scopes_;
  FlatArray<OpCall> calls_;
  std::vector<std::pair<NodeId, std::string>> annotations_;
};

}  // namespace copse::detail
