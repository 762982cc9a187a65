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
  BucketId lead;  ///< The bucket of its first node's latest operand.
  /// Where the node that followed its latest one on the tape went. That is the guess for next time.
  BucketId successor;
  /// Of the round's units whose lead this is, the bucket that the first one went to.
  BucketId reader = kNone;
  Kind kind;
  std::uint8_t data_words;
  std::uint8_t ops = 1;     ///< How many each member stands for.
  bool merges_repeats : 1;  ///< Whether identical nodes are one member.
  bool lists_nodes : 1;     ///< Whether it must be able to name the node of any row.
  /// Whether it needs no list of operands: member r has the operands `front` and `back`, each moved
  /// on by r. For an op with one operand, those two are the same.
  bool is_regular : 1;
  bool has_extents : 1;           ///< Whether its nodes' types are not fixed.
  bool is_output : 1 = false;     ///< Whether the user has asked for one of its values.
  bool beyond_bound : 1 = false;  ///< See `Origin`.
  bool ends_phase : 1 = false;    ///< Whether a loop's window has later buckets wait for it.
  bool only_one : 1 = false;      ///< Whether it is the round's only bucket of its signature.
  /// Whether it has the first time of its product's rank. Every product of its kind whose operands
  /// are earlier then joins it, whatever their lead.
  bool starts_rank : 1 = false;

  Slot front{kNone, 0}, back{kNone, 0};
  std::uint32_t size = 0;
  std::uint32_t last_member = kNone;  ///< Where `Buckets` keeps it, while the bucket is regular.
};

/// The first unit of each of a bucket's members.
using Members = std::span<const Unit* const>;

Bucket::Kind bucket_kind(const Tape& tape, SignatureId id, const PassOptions& options);

/// A graph's buckets, from all its rounds, and the slot of each node that is in one.
class Buckets {
 public:
  // Filling.

  /// Starts a round. The buckets so far become those of earlier rounds.
  void begin_round(const LiveNodes& live, const PassOptions& options, CellLibrary& library);
  /// A new bucket, to which `unit` must be added first. For cells, those of its outputs follow it.
  BucketId open(const Tape& tape, const PassOptions& options, const Unit& unit, Time time,
                BucketId lead);
  /// `operands` is a span of the unit's. One of a static size saves the loops over it.
  [[gnu::always_inline]] void add(const Unit& unit, auto operands, BucketId id) {
    Bucket& bucket = buckets_[id];
    if (bucket.kind != Bucket::Kind::computed) {
      return set_slot(unit.node, id, place_of(unit, bucket));
    }
    const std::uint32_t member = find_member(unit, operands, id, bucket);
    if (!unit.is_cell()) return set_slot(unit.node, id, member);
    live_->for_outputs(unit, [=, this](NodeId node, std::uint32_t part) {
      set_slot(node, id + 1 + part, member);
    });
  }

  struct Mark {
    BucketId end;
    NodeId first_unseen_node;
  };
  Mark mark() const { return {end_id(), first_unseen_node()}; }
  /// Drops the buckets since a mark. Unless those are all, their nodes must be among `live`.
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
  /// Calls `visit(its slot, its first unit)` for each member of a computed bucket.
  template <class Visit>
  void for_members(const Visit& visit) const {
    for (const Member& member : members_) visit(member.slot, member.unit);
  }
  std::size_t member_count() const { return members_.size(); }
  /// Gives back the memory of the members, which cannot be listed after that.
  void free_members() {
    members_ = {};
    chains_ = {};
  }
  /// How many nodes were identical to an earlier one.
  Index repeats() const { return repeats_; }

 private:
  struct Member {
    const Unit* unit;
    Slot slot;
    /// The member before it: in its bucket while that is regular, and then in its hash chain.
    std::uint32_t previous;
  };

  /// It stores one word, not two. The next node loads the slot as one, and a processor cannot
  /// forward two stores to one load without stalling.
  void set_slot(NodeId node, BucketId id, std::uint32_t member) {
    static_assert(std::endian::native == std::endian::little);
    slots_[node] = std::bit_cast<Slot>(pack_words(member, id.index()));
  }
  std::uint64_t slot_bits(NodeId node) const { return std::bit_cast<std::uint64_t>(slots_[node]); }
  /// The member of a source or a slice.
  std::uint32_t place_of(const Unit& unit, const Bucket& bucket) const {
    if (bucket.kind == Bucket::Kind::slice) return slots_[unit.arguments[0]].member;
    return bucket.data_words == 0 ? 0 : unit.data(0);
  }
  /// The member that a unit repeats, or else a new one.
  std::uint32_t find_member(const Unit& unit, auto operands, BucketId id, Bucket& bucket);
  std::uint32_t add_member(const Unit& unit, BucketId id, Bucket& bucket, std::uint32_t previous);
  void end_regularity(BucketId id);
  std::uint32_t& chain_for(const Unit& unit, auto operands, BucketId id, const Bucket& bucket);
  bool are_identical(const Unit& a, auto operands, const Unit& b, const Bucket& bucket) const;

  IdArray<NodeId, Slot> slots_;
  IdArray<BucketId, Bucket> buckets_;

  // Of the latest round.
  BucketId first_of_round_{0};
  CellLibrary* library_ = nullptr;
  const LiveNodes* live_ = nullptr;
  FlatArray<Member> members_;
  /// A hash table for finding repeats. It has the members of the buckets that are not regular.
  FlatArray<std::uint32_t> chains_;
  int chain_shift_ = 0;  // From a hash to its chain.
  Index repeats_ = 0;
};

[[gnu::always_inline]] inline std::uint32_t Buckets::find_member(const Unit& unit, auto operands,
                                                                 BucketId id, Bucket& bucket) {
  if (bucket.is_regular) {
    const Slot front = slots_[operands.front()], back = slots_[operands.back()];
    const std::uint32_t member = front.member - bucket.front.member;
    if (front.bucket == bucket.front.bucket &&
        back == Slot{bucket.back.bucket, bucket.back.member + member}) {
      if (member == bucket.size) {
        return add_member(unit, id, bucket,
                          std::exchange(bucket.last_member, narrow(members_.size())));
      }
      if (member < bucket.size && bucket.merges_repeats) {
        repeats_ += bucket.ops;
        return member;
      }
    }
    end_regularity(id);
  }
  if (!bucket.merges_repeats) return add_member(unit, id, bucket, kNone);
  std::uint32_t& chain = chain_for(unit, operands, id, bucket);
  for (std::uint32_t i = chain; i != kNone; i = members_[i].previous) {
    const Member& other = members_[i];
    if (other.slot.bucket == id && are_identical(unit, operands, *other.unit, bucket)) {
      repeats_ += bucket.ops;
      return other.slot.member;
    }
  }
  return add_member(unit, id, bucket, std::exchange(chain, narrow(members_.size())));
}

[[gnu::always_inline]] inline std::uint32_t Buckets::add_member(const Unit& unit, BucketId id,
                                                                Bucket& bucket,
                                                                std::uint32_t previous) {
  const std::uint32_t member = bucket.size++;
  *members_.extend_within_room(1) = {&unit, {id, member}, previous};
  return member;
}

[[gnu::always_inline]] inline std::uint32_t& Buckets::chain_for(const Unit& unit, auto operands,
                                                                BucketId id, const Bucket& bucket) {
  std::uint64_t hash = std::uint64_t{id.index()} << 20U;
  const auto mix = [&](std::uint64_t word) {
    hash = (std::rotl(hash, 29) ^ word) * 0x9E3779B97F4A7C15U;
  };
  for (const NodeId operand : operands) mix(slot_bits(operand));
  const NodeId* const data = operands.data() + operands.size();
  for (std::size_t i = 0; i < bucket.data_words; ++i) mix(data[i].index());
  if (bucket.has_extents) mix(unit.extent());
  return chains_[hash >> chain_shift_];
}

[[gnu::always_inline]] inline bool Buckets::are_identical(const Unit& a, auto operands,
                                                          const Unit& b,
                                                          const Bucket& bucket) const {
  const std::size_t count = operands.size();
  if (b.operand_count != count) return false;
  for (std::size_t i = 0; i < count; ++i) {
    if (slot_bits(operands[i]) != slot_bits(b.arguments[i])) return false;
  }
  for (std::size_t i = count; i < count + bucket.data_words; ++i) {
    if (a.arguments[i] != b.arguments[i]) return false;
  }
  return !bucket.has_extents || a.extent() == b.extent();
}

}  // namespace copse::detail
