#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/support/buffer.h"
#include "runtime/tape/tape.h"
#include "scheduler/batching/live_nodes.h"
#include "scheduler/batching/options.h"

namespace copse::detail {

/// When a bucket runs: later than its operands, and 0 if an earlier round made it.
using Time = std::uint64_t;

/// Where a node went.
struct Slot {
  BucketId bucket;
  std::uint32_t member;

  bool operator==(const Slot&) const = default;
};

/// Units of one kind, none of which depends on another. Each distinct one is a *member*, and
/// has one row of the bucket's instruction, or several if it is `Batching::rows`.
struct alignas(kCacheLine) Bucket {
  enum class Kind : std::uint8_t {
    computed,  ///< It becomes an instruction.
    source,    ///< Inputs, parameters or lookups. A node's member is its data: its place in memory.
    slice,     ///< Some columns of the bucket `front`. A node's member is its operand's.
    output,    ///< One output of the bucket `front`, which has cells. It is in no schedule.
  };

  bool has_cells() const { return unit_kind >= Unit::kCell; }

  Time time;
  std::uint32_t unit_kind;  ///< See `Unit::kind`.
  SignatureId signature;    ///< That of `first_node`.
  NodeId first_node;
  BucketId lead;       ///< The bucket of its first node's latest operand.
  std::uint32_t turn;  ///< Its first node's turn, if a list scheduler chose. See `Turns`.
  /// Where the node that followed its latest one on the tape went. That is the guess for next time.
  BucketId successor = kNone;
  Kind kind;
  std::uint8_t data_words;
  std::uint8_t ops = 1;           ///< How many each member stands for.
  bool merges_repeats : 1;        ///< Whether identical nodes are one member.
  bool lists_nodes : 1;           ///< Whether it must be able to name the node of any row.
  bool has_extents : 1;           ///< Whether its nodes' types are not fixed.
  bool is_output : 1 = false;     ///< Whether the user has asked for one of its values.
  bool beyond_bound : 1 = false;  ///< See `Origin`.
  bool ends_phase : 1 = false;    ///< Whether a loop's window has later buckets wait for it.
  bool only_one : 1 = false;      ///< Whether it is the round's only bucket of its signature.
  /// Whether it has the first time of its product's rank. Every product of its kind whose operands
  /// are earlier then joins it, whatever their lead.
  bool starts_rank : 1 = false;

  /// Its first `regular` members need no list of operands: member r has the operands `front` and
  /// `back`, each moved on by r. For an op with one operand, those two are the same. Most of
  /// a cell's buckets have no other members.
  Slot front{kNone, 0}, back{kNone, 0};
  std::uint32_t regular = 0;
  std::uint32_t size = 0;
  std::uint32_t first_listed = 0;  ///< See `Buckets::listed_members`.
};

Bucket::Kind bucket_kind(const Tape& tape, SignatureId id, const PassOptions& options);

/// A graph's buckets, from all its rounds, and the slot of each node that is in one.
class Buckets {
 public:
  /// A member that is not regular.
  struct ListedMember {
    /// The slots of its operands, followed by any extent and its data. Each word of those is the
    /// `member` of a slot.
    std::span<const Slot> arguments() const { return {first_argument, argument_count}; }

    const Slot* first_argument;
    std::uint32_t argument_count;
    NodeId node;
  };

  // Filling.

  /// Starts a round. The buckets so far become those of earlier rounds.
  void begin_round(const LiveNodes& live, const PassOptions& options, CellLibrary& library);
  /// A new bucket, to which `unit` must be added first. For cells, those of its outputs follow it.
  BucketId open(const Tape& tape, const PassOptions& options, const Unit& unit, Time time,
                BucketId lead, std::uint32_t turn);
  [[gnu::always_inline]] void add(const NodeList& nodes, const Unit& unit, BucketId id) {
    const Bucket& bucket = buckets_[id];
    if (bucket.kind == Bucket::Kind::source) {
      return set_slot(unit.node, id, bucket.data_words == 0 ? 0 : unit.data(0));
    }
    if (!add_if_regular(unit, id)) set_slots(unit, id, listed_member(nodes, unit, id));
  }
  /// Adds a unit only if it repeats one of the bucket's regular members, or can be the next of
  /// them. That is valid whatever the policy, since the unit then reads the same buckets as the
  /// first.
  [[gnu::always_inline]] bool add_if_regular(const Unit& unit, BucketId id) {
    Bucket& bucket = buckets_[id];
    if (unit.kind != bucket.unit_kind || bucket.front.bucket == kNone) return false;
    const Slot front = slots_[unit.operands().front()];
    if (front.bucket != bucket.front.bucket) return false;
    if (bucket.kind == Bucket::Kind::slice) {
      set_slot(unit.node, id, front.member);
      return true;
    }

    const std::uint32_t member = front.member - bucket.front.member;
    const Slot back = slots_[unit.operands().back()];
    if (back != Slot{bucket.back.bucket, bucket.back.member + member}) return false;
    if (member < bucket.regular && bucket.merges_repeats) {
      repeats_ += bucket.ops;
    } else if (member == bucket.regular && member == bucket.size) {
      bucket.regular = ++bucket.size;
    } else {
      return false;
    }
    set_slots(unit, id, member);
    return true;
  }
  /// Call it once all of the round's nodes are added.
  void end_round();

  struct Mark {
    BucketId end;
    NodeId first_unseen_node;
  };
  Mark mark() const { return {end_id(), first_unseen_node()}; }
  /// Drops the buckets since a mark. Their nodes must all be among `live`.
  void truncate(const Mark& mark, const LiveNodes& live);
  void clear();

  // Reading.

  bool placed(NodeId node) const { return node < slots_.end_id() && slots_[node].bucket != kNone; }
  /// No node from this one on is placed.
  NodeId first_unseen_node() const { return slots_.end_id(); }
  Slot slot(NodeId node) const { return slots_[node]; }
  /// The bucket that computes a node: its own, or that of the cell which it is an output of.
  BucketId owner(NodeId node) const {
    const Bucket& bucket = buckets_[slots_[node].bucket];
    return bucket.kind == Bucket::Kind::output ? bucket.front.bucket : slots_[node].bucket;
  }
  /// The program of a bucket of cells of the latest round.
  const CompiledCell& program(const Bucket& bucket) const {
    return library_->forward(CellId(bucket.unit_kind - Unit::kCell));
  }

  BucketId end_id() const { return buckets_.end_id(); }
  Bucket& operator[](BucketId id) { return buckets_[id]; }
  const Bucket& operator[](BucketId id) const { return buckets_[id]; }

  // Of the latest round.

  IdRange<BucketId> of_round() const { return {first_of_round_, end_id()}; }
  /// A bucket's members after its regular ones.
  std::span<const ListedMember> listed_members(const Bucket& bucket) const {
    return {listed_.data() + bucket.first_listed, bucket.size - bucket.regular};
  }
  /// How many nodes were identical to an earlier one.
  Index repeats() const { return repeats_; }

 private:
  /// A listed member while the round is being filled.
  struct Entry {
    NodeId node;
    std::uint32_t first_argument, argument_count;
    Slot slot;
    std::uint32_t same_hash;  ///< The next entry in its chain.
  };

  /// It stores one word, not two. The next node loads the slot as one, and a processor cannot
  /// forward two stores to one load without stalling.
  void set_slot(NodeId node, BucketId id, std::uint32_t member) {
    static_assert(std::endian::native == std::endian::little);
    slots_[node] = std::bit_cast<Slot>(pack_words(member, id.index()));
  }
  [[gnu::always_inline]] void set_slots(const Unit& unit, BucketId id, std::uint32_t member) {
    if (!unit.is_cell()) return set_slot(unit.node, id, member);
    const std::uint8_t* part_of_op = library_->forward(unit.cell()).part_of_op.data();
    LiveNodes::for_outputs(unit, [=, this](NodeId node, std::uint32_t op) {
      set_slot(node, id + 1 + part_of_op[op], member);
    });
  }
  std::uint32_t listed_member(const NodeList& nodes, const Unit& unit, BucketId id);
  std::span<const Slot> arguments(const Entry& entry) const {
    return {arguments_.data() + entry.first_argument, entry.argument_count};
  }

  IdArray<NodeId, Slot> slots_;
  IdVector<BucketId, Bucket> buckets_;

  // Of the latest round.
  BucketId first_of_round_{0};
  CellLibrary* library_ = nullptr;
  FlatArray<Entry> entries_;
  FlatArray<Slot> arguments_;
  FlatArray<ListedMember> listed_;     // The entries, sorted by bucket and member.
  std::vector<std::uint32_t> chains_;  // A hash table of the entries, for finding repeats.
  int chain_shift_ = 0;                // From a hash to its chain.
  Index repeats_ = 0;
};

[[gnu::always_inline]] inline std::uint32_t Buckets::listed_member(const NodeList& nodes,
                                                                   const Unit& unit, BucketId id) {
  Bucket& bucket = buckets_[id];
  const std::uint32_t first = narrow(arguments_.size());
  const std::uint32_t count = unit.operand_count + bucket.data_words + (bucket.has_extents ? 1 : 0);
  Slot* const wanted = arguments_.extend(count);
  Slot* next = wanted;
  std::uint64_t hash = id.index();
  const auto append = [&](std::uint64_t argument) {
    *next++ = std::bit_cast<Slot>(argument);
    hash = (std::rotl(hash, 29) ^ argument) * 0x9E3779B97F4A7C15U;
  };
  const NodeId* argument = unit.arguments;
  for (const NodeId* end = argument + unit.operand_count; argument != end; ++argument) {
    append(std::bit_cast<std::uint64_t>(slots_[*argument]));
  }
  if (bucket.has_extents) append(pack_words(nodes.type(unit.node).extent, kNone));
  while (next != wanted + count) append(pack_words(argument++->index(), kNone));

  std::uint32_t same_hash = kNone;
  if (bucket.merges_repeats) {
    std::uint32_t& chain = chains_[hash >> chain_shift_];
    for (std::uint32_t i = chain; i != kNone; i = entries_[i].same_hash) {
      const Entry& other = entries_[i];
      if (other.slot.bucket == id &&
          std::ranges::equal(arguments(other), std::span(wanted, count))) {
        arguments_.truncate(first);
        repeats_ += bucket.ops;
        return other.slot.member;
      }
    }
    same_hash = std::exchange(chain, narrow(entries_.size()));
  }
  *entries_.extend_within_room(1) = {unit.node, first, count, {id, bucket.size}, same_hash};
  return bucket.size++;
}

}  // namespace copse::detail
