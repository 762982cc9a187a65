#include "scheduler/cells/cuts.h"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include <boost/container/static_vector.hpp>

#include "runtime/support/bits.h"

namespace copse::detail {

/// Makes one cut, by looking at the example of a pattern.
class Cutter::Analysis {
 public:
  Analysis(Cutter& cutter, const Tape& tape, const RunFinder& runs, const Pattern& pattern)
      : cutter_(cutter), tape_(tape), runs_(runs), first_(pattern.example), size_(pattern.size) {}

  /// The pieces, or nothing if none is a cell.
  std::vector<Piece> run(std::uint64_t read, CellLibrary& library) {
    find_dependences();
    find_keys(read);
    find_groups();
    struct Entry {
      std::tuple<int, int, std::uint32_t> order;
      std::uint64_t cell_ops;
    };
    Few<Entry> entries;
    std::uint64_t wanted = read | (ops_ & live_);
    for (std::uint32_t i = size_; i-- > 0;) {
      if (!has_bit(wanted, i)) continue;
      const std::uint64_t group = has_bit(ops_, i) ? groups_[i] : 0;
      const bool in_cell = std::popcount(group & ~outputs_) >= static_cast<int>(kLeastInnerOps);
      for (const NodeId& operand : operands(i)) {  // A cell reads through slices.
        const NodeId node = in_cell ? source_of(operand).node : operand;
        if (node >= first_) wanted |= bit(node - first_);
      }
      if (in_cell && group >> i != 1) continue;  // The cell goes by its last op.
      // A piece reads only those whose key is part of its own. Among those with the same key,
      // passengers come before the cell, and slices of its outputs after it.
      const int rank = is_passenger(i) ? 0 : in_cell ? 1 : 2;
      entries.push_back({{std::popcount(key_of(i)), rank, i}, in_cell ? group : 0});
    }
    if (std::ranges::none_of(entries, &Entry::cell_ops)) return {};
    std::ranges::sort(entries, std::greater(), &Entry::order);
    std::vector<Piece> pieces;
    for (const auto& [order, cell_ops] : entries) {
      Piece& piece = pieces.emplace_back(Piece{std::get<2>(order)});
      if (cell_ops != 0) describe(cell_ops, piece, library);
    }
    return pieces;
  }

 private:
  template <class Element>
  using Few = boost::container::static_vector<Element, kMostRunSize>;

  /// Some columns of a node that is no slice of this run.
  struct Source {
    NodeId node;
    std::uint32_t column, width;
    std::uint32_t word;  ///< One that names the node.
  };

  const Signature& signature(std::uint32_t i) const { return tape_.signature_of(first_ + i); }
  std::span<const NodeId> operands(std::uint32_t i) const {
    return tape_.nodes.operands(first_ + i);
  }
  bool is_passenger(std::uint32_t i) const { return !has_bit(ops_ | slices_, i); }
  bool is_among(std::uint64_t set, NodeId node) const {
    return node >= first_ && has_bit(set, node - first_);
  }
  std::uint32_t width_of(NodeId node) const { return tape_.types.width(tape_.nodes[node].type); }

  /// What an operand on the tape reads, seen through any slices.
  Source source_of(const NodeId& operand) const {
    std::uint32_t column = 0;
    const NodeId* word = &operand;
    for (; is_among(slices_, *word); word = tape_.nodes.operands(*word).data()) {
      column += tape_.signature_of(*word).offset;
    }
    return {*word, column, width_of(operand), narrow(word - operands(0).data())};
  }

  // Constants and masks are ready at once and cannot fail, so nothing counts as depending on them.
  void find_dependences() {
    Few<NodeId> inputs;
    const auto input_bit = [&](NodeId node) {
      const auto position = std::ranges::find(inputs, node) - inputs.begin();
      if (position == std::ssize(inputs)) inputs.push_back(node);
      return bit(narrow(position));
    };
    for (std::uint32_t i = 0; i < size_; ++i) {
      const Op op = signature(i).op;
      dependences_[i] = op == Op::parameter ? input_bit(first_ + i) : 0;
      for (const NodeId operand : operands(i)) {
        dependences_[i] |= operand < first_ ? input_bit(operand) : dependences_[operand - first_];
      }
      if (runs_.role(tape_.nodes[first_ + i].signature) == Role::passenger) continue;
      (op == Op::slice ? slices_ : ops_) |= bit(i);
    }
  }

  // An op's key is its own dependences if it is an output, and otherwise that of its readers. An op
  // whose readers have different keys becomes an output.
  void find_keys(std::uint64_t read) {
    outputs_ = live_ = read;
    for (std::uint32_t i = size_; i-- > 0;) {
      if (!has_bit(live_, i)) continue;
      if (has_bit(outputs_, i)) keys_[i] = dependences_[i];
      for (const NodeId& operand : operands(i)) {
        const NodeId source = source_of(operand).node;
        if (!is_among(ops_, source)) continue;
        const std::uint32_t j = source - first_;
        if (has_bit(slices_, i) || (has_bit(live_ & ~outputs_, j) && keys_[j] != keys_[i])) {
          outputs_ |= bit(j);
        }
        keys_[j] = keys_[i];
        live_ |= bit(j);
      }
    }
  }

  /// A slice has the key of what it is cut from.
  std::uint64_t key_of(std::uint32_t i) const {
    const NodeId node = has_bit(slices_, i) ? source_of(operands(i).front()).node : first_ + i;
    return is_among(ops_ & live_, node) ? keys_[node - first_] : dependences_[i];
  }

  // A group is connected: its ops have one key, and each reads another or is read by it.
  void find_groups() {
    for_bits(ops_ & live_, [&](std::uint32_t i) {
      std::uint64_t group = bit(i);
      for (const NodeId& operand : operands(i)) {
        const NodeId source = source_of(operand).node;
        if (is_among(ops_, source) && keys_[source - first_] == keys_[i]) {
          group |= groups_[source - first_];
        }
      }
      for_bits(group, [&](std::uint32_t member) { groups_[member] = group; });
    });
  }

  /// The ranges of columns that a cell reads from outside, with neighbours joined. They are in the
  /// order of their first use, which is the same for all runs that hold this cell.
  Few<Source> find_inputs(std::uint64_t cell_ops) const {
    Few<Source> inputs;
    for_bits(cell_ops, [&](std::uint32_t i) {
      for (const NodeId& operand : operands(i)) {
        const Source source = source_of(operand);
        if (!is_among(cell_ops, source.node)) inputs.push_back(source);
      }
    });
    for (auto a = inputs.begin(); a != inputs.end(); ++a) {
      const auto touches = [&](const Source& b) {
        return b.node == a->node && b.column <= a->column + a->width &&
               a->column <= b.column + b.width;
      };
      for (auto b = a; (b = std::find_if(a + 1, inputs.end(), touches)) != inputs.end();) {
        const std::uint32_t end = std::max(a->column + a->width, b->column + b->width);
        a->column = std::min(a->column, b->column);
        a->width = end - a->column;
        inputs.erase(b);
      }
    }
    return inputs;
  }

  void describe(std::uint64_t cell_ops, Piece& piece, CellLibrary& library) const {
    const Few<Source> inputs = find_inputs(cell_ops);
    std::vector<BodyOp>& body = cutter_.body_;
    std::vector<std::uint32_t>& words = cutter_.words_;
    body.clear();
    piece.first_word = narrow(words.size());
    piece.first_output = narrow(cutter_.outputs_.size());
    piece.input_count = narrow(inputs.size());
    for (const Source& input : inputs) {
      body.push_back({.op = Op::input, .width = input.width, .operands = {{{0, input.column}}}});
      words.push_back(input.word);
    }
    const auto read_of = [&](const Source& source) -> BodyOp::Read {
      if (is_among(cell_ops, source.node)) {
        return {piece.input_count + bits_below(cell_ops, source.node - first_), source.column};
      }
      const auto input = std::ranges::find_if(inputs, [&](const Source& each) {
        return each.node == source.node && source.column - each.column <= each.width;
      });
      return {narrow(input - inputs.begin()), source.column - input->column};
    };
    for_bits(cell_ops, [&](std::uint32_t i) {
      const Signature& facts = signature(i);
      const auto given = operands(i);
      BodyOp& op =
          body.emplace_back(BodyOp{.op = facts.op,
                                   .flow = facts.attributes.flow,
                                   .operand_count = static_cast<std::uint16_t>(given.size()),
                                   .width = width_of(first_ + i),
                                   .operand_width = width_of(given.front()),
                                   .dims = facts.attributes.dims.runs()});
      for (std::size_t k = 0; k < given.size(); ++k) op.operands[k] = read_of(source_of(given[k]));
      const std::uint32_t data = narrow(given.data() + given.size() - operands(0).data());
      for (std::uint32_t k = 0; k < facts.data_words(); ++k) words.push_back(data + k);
      if (!has_bit(outputs_, i)) return;
      cutter_.outputs_.push_back({static_cast<std::uint16_t>(piece.position - i),
                                  static_cast<std::uint16_t>(bits_below(cell_ops, i))});
    });
    piece.word_count = narrow(words.size()) - piece.first_word;
    piece.cell = library.intern(body);
  }

  Cutter& cutter_;
  const Tape& tape_;
  const RunFinder& runs_;
  const NodeId first_;
  const std::uint32_t size_;
  // Sets of the run's nodes.
  std::uint64_t ops_ = 0, slices_ = 0, live_ = 0, outputs_ = 0;
  // For each node, a set of the run's inputs.
  std::array<std::uint64_t, kMostRunSize> dependences_, keys_;
  std::array<std::uint64_t, kMostRunSize> groups_;  // For each live op, a set of ops.
};

void Cutter::clear() {
  latest_uses_.clear();
  use_count_ = 0;
  of_round_.clear();
}

void Cutter::begin_round() {
  for (Use* use : of_round_) use->is_in_round = false;
  of_round_.clear();
}

template <class Visit>
void Cutter::for_outputs(std::span<const Piece> pieces, const Visit& visit) {
  for (const Piece& piece : pieces) {
    if (piece.cell == kNone) continue;
    for_cell_outputs(&outputs_[piece.first_output],
                     [&](CellOutput& each) { visit(piece.cell, each); });
  }
}

void Cutter::end_round(CellLibrary& library) {
  for (const Use* use : of_round_) {
    for_outputs(use->pieces, [&](CellId cell, CellOutput& output) {
      output.part = bits_below(library.forward(cell).outputs, output.op);
    });
  }
}

std::span<const Piece> Cutter::prepare(const Tape& tape, const RunFinder& runs, PatternId pattern,
                                       std::uint64_t read, CellLibrary& library) {
  constexpr std::size_t kMostUses = 16;  // They are searched in order.
  if (pattern >= latest_uses_.end_id()) latest_uses_.resize(pattern.index() + 1);
  Use* use = latest_uses_[pattern];
  std::size_t others = 0;
  for (; use != nullptr && use->read != read; use = use->earlier) ++others;
  if (use == nullptr) {
    if (others == kMostUses) return {};
    if (use_count_ == uses_.size()) uses_.emplace_back();
    use = &uses_[use_count_++];
    *use = {read, find_cut(tape, runs, runs[pattern], read, library), latest_uses_[pattern]};
    latest_uses_[pattern] = use;
  }
  of_round_.push_back(use);
  use->is_in_round = true;
  for_outputs(use->pieces,
              [&](CellId cell, const CellOutput& output) { library.want_output(cell, output.op); });
  return use->pieces;
}

// The description has all that an `Analysis` looks at, and no id of the tape.
std::span<const Piece> Cutter::find_cut(const Tape& tape, const RunFinder& runs,
                                        const Pattern& pattern, std::uint64_t read,
                                        CellLibrary& library) {
  constexpr std::size_t kMostWordsPerNode = 16;
  const NodeList& nodes = tape.nodes;
  const NodeId first = pattern.example;
  description_.clear();
  std::uint32_t* next = description_.extend(2 + kMostWordsPerNode * pattern.size);
  const auto add = [&](auto... words) { ((*next++ = words), ...); };
  add(narrow(read), narrow(read >> 32U));
  boost::container::static_vector<NodeId, kMostRunSize> outside;
  for (const NodeId id : IdRange<NodeId>{first, first + pattern.size}) {
    const Node& node = nodes[id];
    const Signature& facts = tape.signatures[node.signature];
    add(static_cast<std::uint32_t>(facts.op) |
            static_cast<std::uint32_t>(facts.attributes.flow) << 8U | node.operand_count << 12U |
            (node.first_argument - nodes[first].first_argument) << 16U,
        tape.types.width(node.type));
    if (facts.op == Op::slice) add(facts.offset);
    if (const RunDims dims = facts.attributes.dims.runs(); has_dims(facts.op)) {
      add(dims.count, dims.length, dims.kept);
    }
    for (const NodeId operand : nodes.operands(id)) {
      if (operand >= first) {
        add(operand - first);
        continue;
      }
      const auto same = narrow(std::ranges::find(outside, operand) - outside.begin());
      if (same == outside.size()) outside.push_back(operand);
      add(kMostRunSize + same, tape.types.width(nodes[operand].type));
    }
  }
  const std::uint32_t id = descriptions_.intern({description_.data(), next});
  cuts_.resize(descriptions_.size());
  std::optional<std::vector<Piece>>& pieces = cuts_[id];
  if (!pieces) pieces = Analysis(*this, tape, runs, pattern).run(read, library);
  return *pieces;
}

}  // namespace copse::detail
