#include "scheduler/batching/select.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/support/bits.h"

namespace copse::detail {

/// The nodes recorded since the last round are swept, and older ones go through a heap. So a loop
/// that reads a value in each iteration does not pass over its whole past each time.
class Selector {
 public:
  Selector(const Tape& tape, const Buckets& earlier, Selection& selection)
      : tape_(tape), earlier_(earlier), selection_(selection) {}

  void run(std::span<const NodeId> outputs, bool finds_cells) {
    NodeId end = first_new_;
    for (const NodeId output : outputs) end = std::max(end, output + 1);
    std::span<const Run> runs;
    if (finds_cells) runs = selection_.runs.find(tape_, {first_new_, end});
    begin(runs);
    live_.end_ = end;
    live_.units_.make_room(end - first_new_);
    for (const NodeId output : outputs) want(output, kLive);
    for (const Run run : std::views::reverse(runs)) {
      const NodeId after = run.first + selection_.runs[run.pattern].size;
      sweep(after, end);
      end = visit_pieces(run, after) ? run.first : after;
    }
    sweep(first_new_, end);
    for (std::vector<NodeId>& older = live_.unvisited_; !older.empty();) {
      const NodeId node = older.front();
      std::ranges::pop_heap(older);
      older.pop_back();
      live_.units_.make_room(1);
      if (finds_cells && was_inside_cell(node)) ++selection_.recomputed_ops;
      sweep(node, node + 1);
    }
    live_.is_complete_ = true;
    selection_.products.find_ranks();
  }

 private:
  using Tags = LiveNodes::Tags;
  static constexpr Tags kLive = Tags{1} << ProductGraph::kBits;

  void begin(std::span<const Run> runs) {
    if (std::exchange(live_.is_complete_, false)) {
      live_.for_results([tags = live_.tags_.data()](NodeId node) { tags[node.index()] = 0; });
    } else {
      std::ranges::fill(live_.tags_, 0);
    }
    live_.units_.clear();
    live_.unvisited_.clear();
    live_.nodes_ = &tape_.nodes;
    if (live_.tags_.size() < tape_.nodes.size()) live_.tags_.resize(tape_.nodes.size());
    tags_ = live_.tags_.data();

    // Units point into this array, so it must not grow. An op brings at most two words for being an
    // output, three inputs and two words of data.
    constexpr std::size_t kMostWordsPerOp = 7;
    std::size_t ops = 0;
    for (const Run& run : runs) ops += selection_.runs[run.pattern].ops;
    live_.instance_arguments_.clear();
    next_argument_ = live_.instance_arguments_.extend(kMostWordsPerOp * ops);

    selection_.recomputed_ops = 0;
    selection_.products.reset(tape_.signatures);
    selection_.cutter.begin_round();
    selection_.library.begin_round();
  }

  [[gnu::always_inline]] void want(NodeId node, Tags tags) {
    if (node < first_new_) [[unlikely]] {
      return want_older(node, tags);
    }
    tags_[node.index()] |= tags;
  }

  [[gnu::noinline]] void want_older(NodeId node, Tags tags) {
    if (earlier_.placed(node)) return;
    if (tags_[node.index()] == 0) {
      live_.unvisited_.push_back(node);
      std::ranges::push_heap(live_.unvisited_);
    }
    tags_[node.index()] |= tags;
  }

  /// Whether an earlier round computed a node that it did not place. If so, the node leads to an
  /// output of a cell, later in the same run.
  bool was_inside_cell(NodeId node) const {
    const NodeList& nodes = tape_.nodes;
    if (tape_.signature_of(node).op == Op::slice) return false;
    std::uint64_t descendants = 1;
    const auto descends = [&](NodeId id) { return id >= node && has_bit(descendants, id - node); };
    for (NodeId next = node + 1; next < std::min(first_new_, node + kMostRunSize); ++next) {
      if (selection_.runs.role(nodes[next].signature) == Role::boundary) break;
      if (std::ranges::none_of(nodes.operands(next), descends)) continue;
      if (earlier_.placed(next)) return true;
      descendants |= bit(next - node);
    }
    return false;
  }

  /// Gives a node the position of the next unit, and returns the tags that it had.
  [[gnu::always_inline]] Tags take(NodeId node) {
    return std::exchange(tags_[node.index()], live_.units_.size() + 1);
  }

  /// Makes a unit of each live node in a range, the last first.
  [[gnu::noinline]] void sweep(NodeId first, NodeId end) {
    const NodeList& nodes = tape_.nodes;
    while (end > first) {
      if (tags_[(--end).index()] == 0) continue;
      const SignatureId signature = nodes[end].signature;
      const auto operands = nodes.operands(end);
      Tags tags = take(end);
      *live_.units_.extend_within_room(1) = {end, signature.index(), operands.data(),
                                             narrow(operands.size()), 0};
      tags |= selection_.products.note(signature, tags & ~kLive);
      for (const NodeId operand : operands) want(operand, tags);
    }
  }

  /// Returns false, having done nothing, if the run has no cell.
  [[gnu::always_inline]] bool visit_pieces(Run run, NodeId end) {
    std::uint64_t read = 0;
    const Tags* const first = tags_ + run.first.index();
    const Tags* const last = tags_ + end.index();
    const auto is_live = [](Tags tags) { return tags != 0; };
    for (const Tags* next = first; (next = std::find_if(next, last, is_live)) != last; ++next) {
      read |= bit(narrow(next - first));
    }
    if (read == 0) return true;
    const auto pieces =
        selection_.cutter.cut(tape_, selection_.runs, run.pattern, read, selection_.library);
    for (const Piece& piece : pieces) {
      const NodeId node = run.first + piece.position;
      piece.cell == kNone ? sweep(node, node + 1) : visit_cell(run.first, piece);
    }
    return !pieces.empty();
  }

  [[gnu::always_inline]] void visit_cell(NodeId first, const Piece& piece) {
    NodeId* next = next_argument_;
    Tags tags = 0;
    for (const auto [position, op] : selection_.cutter.outputs(piece)) {
      tags |= take(*next++ = first + position);
      *next++ = NodeId(op);
    }
    const Unit unit{first + piece.position, Unit::kCell + piece.cell.index(), next,
                    piece.input_count, piece.output_count};
    const NodeId* words = tape_.nodes.operands(first).data();
    for (const std::uint32_t word : selection_.cutter.words(piece)) *next++ = words[word];
    next_argument_ = next;
    *live_.units_.extend_within_room(1) = unit;
    for (const NodeId input : unit.operands()) want(input, tags);
  }

  const Tape& tape_;
  const Buckets& earlier_;
  Selection& selection_;
  LiveNodes& live_ = selection_.nodes;
  const NodeId first_new_ = earlier_.first_unseen_node();
  Tags* tags_ = nullptr;
  NodeId* next_argument_ = nullptr;
};

void Selection::clear() {
  products.clear();
  runs.clear();
  cutter.clear();
  library.trim();
}

void select_nodes(const Tape& tape, std::span<const NodeId> outputs, const Buckets& earlier,
                  const PassOptions& options, Selection& selection) {
  // The other policies go by the depths of single ops, and a window by where each was recorded.
  const bool finds_cells =
      options.fusion && options.policy == Policy::automatic && !tape.provenance.has_iterations();
  Selector(tape, earlier, selection).run(outputs, finds_cells);
}

}  // namespace copse::detail
