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
    begin(end);
    for (const NodeId output : outputs) selection_.tags[output] = kLive;
    std::span<const Run> runs;
    if (finds_cells) runs = selection_.runs.find(tape_, {first_new_, end});
    sweep_new_nodes(runs);
    selection_.cutter.end_round(selection_.library);
    live_.outputs_ = selection_.cutter.outputs();
    if (first_new_ > NodeId(0)) visit_older_nodes(outputs, finds_cells);
    selection_.was_interrupted = false;
    selection_.products.find_ranks();
  }

 private:
  using Tags = Selection::Tags;
  static constexpr Tags kLive = Tags{1} << ProductGraph::kBits;

  /// What the loops over nodes work on. As a local, it can stay in registers.
  struct Sweep {
    /// Makes a unit of each live node in a range, the last first.
    [[gnu::always_inline]] void visit_nodes(std::size_t first, std::size_t end) {
      while (end > first) {
        const Tags users = tags[--end];
        if (users == 0) continue;
        tags[end] = 0;
        const Node node = nodes[end];
        const Unit unit{NodeId(end), node.signature.index(), words + node.first_argument,
                        node.operand_count};
        *next_unit++ = unit;
        const Tags with_own = users | products.note(node.signature, users);
        if (node.operand_count == 1) [[likely]] {
          tags[unit.arguments->index()] |= with_own;
        } else {
          for (const NodeId operand : unit.operands()) tags[operand.index()] |= with_own;
        }
      }
    }

    /// For a piece that is a cell, of the run that starts at `first`.
    [[gnu::always_inline]] void visit_cell(std::size_t first, const Piece& piece,
                                           const Cutter& cutter, NodeId*& next_argument) {
      const std::size_t last = first + piece.position;
      Tags users = 0;
      for_cell_outputs(cutter.outputs() + piece.first_output, [&](const CellOutput& output) {
        users |= std::exchange(tags[last - output.distance], 0);
      });
      *next_unit++ = {NodeId(last), Unit::kCell + piece.cell.index(), next_argument,
                      piece.input_count, piece.first_output};
      const NodeId* const of_run = words + nodes[first].first_argument;
      const auto own = cutter.words(piece);
      for (const std::uint32_t word : own.first(piece.input_count)) {
        tags[(*next_argument++ = of_run[word]).index()] |= users;
      }
      for (const std::uint32_t word : own.subspan(piece.input_count)) {
        *next_argument++ = of_run[word];
      }
    }

    /// The live ones among some nodes, with a bit for each.
    [[gnu::always_inline]] std::uint64_t live_among(std::size_t first, std::size_t end) const {
      constexpr int kShift = ProductGraph::kBits;
      const Tags* const start = tags + first;
      const Tags* next = tags + end;
      std::uint64_t live = 0;
      const auto take = [&](int count) {
        for (; count > 0; --count) live = 2 * live + (*--next >> kShift);
      };
      // Unrolled by four, with the remainder first.
      if (((end - first) & 1U) != 0) take(1);
      if (((end - first) & 2U) != 0) take(2);
      while (next != start) take(4);
      return live;
    }

    const Node* const nodes;
    const NodeId* const words;
    Tags* const tags;
    ProductGraph& products;
    Unit* next_unit;
  };

  void begin(NodeId end) {
    auto& tags = selection_.tags;
    if (std::exchange(selection_.was_interrupted, true)) std::ranges::fill(tags, 0);
    if (tags.size() < tape_.nodes.size()) tags.resize(tape_.nodes.size());
    live_.nodes_ = &tape_.nodes;
    live_.end_ = end;
    live_.units_.clear();
    live_.is_numbered_ = false;

    selection_.recomputed_ops = 0;
    selection_.products.reset(tape_.signatures);
    selection_.cutter.begin_round();
    selection_.library.begin_round();
  }

  /// A sweep that may add so many units.
  Sweep begin_sweep(std::size_t most_units) {
    live_.units_.make_room(most_units);
    return {tape_.nodes.data(), tape_.nodes.arguments(), selection_.tags.data(),
            selection_.products, live_.units_.end()};
  }
  void end_sweep(const Sweep& sweep) {
    live_.units_.extend_within_room(sweep.next_unit - live_.units_.end());
  }

  [[gnu::noinline]] void sweep_new_nodes(std::span<const Run> runs) {
    // Units point into this array, so it must not grow. Cells need no more arguments than their
    // ops.
    live_.instance_arguments_.clear();
    NodeId* next_argument = live_.instance_arguments_.extend(
        runs.empty() ? 0 : tape_.nodes.arguments_from(runs.front().first));
    Cutter& cutter = selection_.cutter;
    Sweep sweep = begin_sweep(live_.end_ - first_new_);
    std::size_t end = live_.end_.index();
    for (const Run& run : std::views::reverse(runs)) {
      const std::size_t first = run.first.index(), after = first + run.size;
      sweep.visit_nodes(after, end);
      end = first;
      const std::uint64_t read = sweep.live_among(first, after);
      if (read == 0) continue;
      const auto pieces = cutter.cut(tape_, selection_.runs, run.pattern, read, selection_.library);
      if (pieces.empty()) end = after;
      for (const Piece& piece : pieces) {
        if (piece.cell == kNone) {
          sweep.visit_nodes(first + piece.position, first + piece.position + 1);
        } else {
          sweep.visit_cell(first, piece, cutter, next_argument);
        }
      }
    }
    sweep.visit_nodes(first_new_.index(), end);
    end_sweep(sweep);
  }

  /// The units so far have tagged their older operands, whether or not those need computing.
  void visit_older_nodes(std::span<const NodeId> outputs, bool finds_cells) {
    std::vector<NodeId>& heap = selection_.unvisited;
    heap.clear();
    const auto note = [&](NodeId node) {
      if (node >= first_new_) return;
      if (earlier_.placed(node)) {
        selection_.tags[node] = 0;
      } else {
        heap.push_back(node);
        std::ranges::push_heap(heap);
      }
    };
    std::ranges::for_each(outputs, note);
    for (const Unit& unit : live_.units_) std::ranges::for_each(unit.operands(), note);
    while (!heap.empty()) {
      const NodeId node = heap.front();
      std::ranges::pop_heap(heap);
      heap.pop_back();
      if (!heap.empty() && heap.front() == node) continue;  // It has several readers.
      if (finds_cells && was_inside_cell(node)) ++selection_.recomputed_ops;
      Sweep sweep = begin_sweep(1);
      sweep.visit_nodes(node.index(), node.index() + 1);
      end_sweep(sweep);
      std::ranges::for_each(tape_.nodes.operands(node), note);
    }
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

  const Tape& tape_;
  const Buckets& earlier_;
  Selection& selection_;
  LiveNodes& live_ = selection_.nodes;
  const NodeId first_new_ = earlier_.first_unseen_node();
};

bool Selection::clear() {
  products.clear();
  runs.clear();
  cutter.clear();
  if (std::max(cutter.size(), library.size()) <= kMostLearned) return false;
  cutter = {};
  library = {};
  return true;
}

void select_nodes(const Tape& tape, std::span<const NodeId> outputs, const Buckets& earlier,
                  const PassOptions& options, Selection& selection) {
  // The other policies go by the depths of single ops, and a window by where each was recorded.
  const bool finds_cells =
      options.fusion && options.policy == Policy::automatic && !tape.provenance.has_iterations();
  Selector(tape, earlier, selection).run(outputs, finds_cells);
}

}  // namespace copse::detail
