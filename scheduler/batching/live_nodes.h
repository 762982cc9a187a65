#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tape/node_list.h"
#include "scheduler/cells/cuts.h"

namespace copse::detail {

/// What a round computes as one: a node, or an instance of a cell.
struct Unit {
  /// Set in the `kind` of an instance, whose other bits are then its `CellId`.
  static constexpr std::uint32_t kCell = 1U << 31U;

  bool is_cell() const { return kind >= kCell; }
  CellId cell() const { return CellId(kind - kCell); }
  std::span<const NodeId> operands() const { return {arguments, operand_count}; }
  std::uint32_t data(std::size_t word) const { return arguments[operand_count + word].index(); }
  /// For a node whose type is not fixed. See `NodeList`.
  std::uint32_t extent() const { return arguments[-1].index(); }

  NodeId node;              ///< For an instance, its last one.
  std::uint32_t kind;       ///< Only units of one kind merge. That of a node is its signature.
  const NodeId* arguments;  ///< Its operands, followed by its data.
  std::uint32_t operand_count;
  std::uint32_t first_output;  ///< For an instance. See `LiveNodes::for_outputs`.
};

/// The units that a round must compute: the ancestors of its outputs that no earlier round has.
/// Passes index their arrays by *position*, in which each unit comes after those that it reads.
class LiveNodes {
 public:
  std::uint32_t size() const { return narrow(units_.size()); }
  const Unit& operator[](std::uint32_t i) const { return units_[size() - 1 - i]; }
  NodeId node(std::uint32_t i) const { return (*this)[i].node; }
  SignatureId signature(std::uint32_t i) const { return (*nodes_)[node(i)].signature; }
  /// The end of the tape that rounds have looked at, this one included.
  NodeId end_node() const { return end_; }
  /// Of the unit that gives a node's value. `kNone` if there is none.
  std::uint32_t position(NodeId id) const {
    if (!is_numbered_) number();
    return id < numbers_.end_id() && numbers_[id] >= first_number_
               ? narrow(numbers_[id] - first_number_)
               : kNone;
  }
  /// Calls `visit` with each node that has a position.
  template <class Visit>
  void for_results(const Visit& visit) const {
    for (const Unit& unit : units_) {
      if (!unit.is_cell()) visit(unit.node);
      for_outputs(unit, [&](NodeId node, std::uint32_t /*part*/) { visit(node); });
    }
  }

  /// Calls `visit` with each unit, in order.
  template <class Visit>
  void for_units(const Visit& visit) const {
    for (const Unit *unit = units_.end(), *last = units_.begin(); unit != last;) visit(*--unit);
  }
  /// Likewise with each position.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::uint32_t i = 0; i < size(); ++i) visit(i);
  }
  /// Calls `visit` with the position of each live operand of a unit.
  template <class Visit>
  void for_operands(std::uint32_t i, const Visit& visit) const {
    for (const NodeId operand : (*this)[i].operands()) {
      if (const std::uint32_t found = position(operand); found != kNone) visit(found);
    }
  }
  /// If a unit is an instance, calls `visit(node, its part of the cell's result)` for each of its
  /// nodes that is read outside it.
  template <class Visit>
  [[gnu::always_inline]] void for_outputs(const Unit& unit, const Visit& visit) const {
    if (!unit.is_cell()) return;
    for_cell_outputs(outputs_ + unit.first_output, [&, last = unit.node](const CellOutput& output) {
      visit(last - output.distance, output.part);
    });
  }

 private:
  friend class Selector;

  void number() const;

  const NodeList* nodes_ = nullptr;
  const CellOutput* outputs_ = nullptr;
  NodeId end_{0};
  FlatArray<Unit> units_;  // The last first, as they are found.
  FlatArray<NodeId> instance_arguments_;

  // Few rounds ask for positions, so they are found on demand. A node's number is its position
  // plus `first_number_`, which only grows, and so outdates the numbers of earlier rounds.
  mutable bool is_numbered_ = false;
  mutable std::uint64_t first_number_ = 0, end_number_ = 1;
  mutable IdVector<NodeId, std::uint64_t> numbers_;
};

}  // namespace copse::detail
