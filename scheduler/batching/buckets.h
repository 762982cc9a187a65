#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include <copse/executor.h>

#include "runtime/support/buffer.h"
#include "runtime/support/flat_array.h"
#include "scheduler/batching/live_nodes.h"

namespace copse::detail {

using BucketId = std::uint32_t;
/// When a bucket runs: later than its operands, and 0 if an earlier round made it.
using Time = std::uint64_t;

/// Where a node went.
struct Slot {
  BucketId bucket;
  std::uint32_t row;

  bool operator==(const Slot&) const = default;
};

/// Nodes of one signature, none of which depends on another.
struct alignas(kCacheLine) Bucket {
  enum class Kind : std::uint8_t {
    computed,
    source,  ///< Inputs, parameters or lookups. A node's row is its data.
    slice,   ///< Some columns of the bucket `front`. A node's row is its operand's.
  };

  Time time;
  SignatureId signature;
  NodeId first_node;
  BucketId lead;  ///< With `launch`, why its first node went here. See `Bucketer`.
  std::uint32_t launch;
  BucketId successor = kNone;  ///< Where the node after its latest one went.
  Kind kind;
  std::uint8_t data_words;
  bool merges_repeats : 1;
  bool lists_nodes : 1;           ///< Whether it must be able to name the node of any row.
  bool beyond_bound : 1 = false;  ///< See `Origin`.
  bool ends_phase : 1 = false;    ///< Whether a loop's window has later buckets wait for it.
  bool only_one : 1 = false;      ///< Whether it holds the round's every node of its signature.

  /// Its first `regular_rows` rows need no list: their operands are the consecutive rows from
  /// `front` and from `back`. Most of a cell's ops have no other rows.
  Slot front{kNone, 0}, back{kNone, 0};
  std::uint32_t regular_rows = 0;
  std::uint32_t rows = 0;
  std::uint32_t first_listed = 0;
};

/// A graph's buckets, and the slot of each of its nodes. With `dedup`, the identical nodes of a
/// round share a slot.
class Buckets {
 public:
  /// A row that is not regular.
  struct ListedRow {
    const Slot* arguments;  ///< Its operands, then its data, a word in each `row`.
    std::uint32_t argument_count;
    NodeId node;
  };

  Buckets(const Tape& tape, const ExecutorOptions& options) : tape_(tape), options_(options) {}

  /// Makes the buckets so far those of earlier rounds.
  void close_round();
  /// Prepares to place a round, whose buckets will be those from `first_of_round` on.
  void begin(const Round& round);
  /// Call it once all of its nodes are added.
  void finish();
  /// Takes back the round's buckets and slots.
  void undo(const Round& round);
  void clear();

  /// A new bucket, into which `node` is to go first.
  BucketId open(NodeId node, Time time, BucketId lead, std::uint32_t launch);
  Bucket::Kind kind_of(SignatureId signature) const;
  void add(NodeId node, BucketId id) {
    if (!add_if_regular(node, id)) set_slot(node, id, irregular_row(node, id));
  }
  /// Adds a node if it is one of the bucket's regular rows, or the next. That is always valid,
  /// since it then reads the same buckets as the first.
  bool add_if_regular(NodeId node, BucketId id) {
    Bucket& bucket = buckets_[id];
    const NodeList& nodes = tape_.nodes();
    if (nodes[node].signature != bucket.signature || bucket.front.bucket == kNone) return false;
    const Slot front = slots_[nodes.operands(node).front()];
    if (front.bucket != bucket.front.bucket) return false;
    if (bucket.kind == Bucket::Kind::slice) {
      set_slot(node, id, front.row);
      return true;
    }

    const std::uint32_t row = front.row - bucket.front.row;
    const Slot back = slots_[nodes.operands(node).back()];
    if (back != Slot{bucket.back.bucket, bucket.back.row + row}) return false;
    if (row < bucket.regular_rows && bucket.merges_repeats) {
      ++repeats_;
    } else if (row == bucket.regular_rows && row == bucket.rows) {
      bucket.regular_rows = ++bucket.rows;
    } else {
      return false;
    }
    set_slot(node, id, row);
    return true;
  }

  bool placed(NodeId node) const { return node < slots_.size() && slots_[node].bucket != kNone; }
  /// No later node is placed.
  NodeId nodes_seen() const { return narrow(slots_.size()); }
  Slot slot(NodeId node) const { return slots_[node]; }
  BucketId first_of_round() const { return first_of_round_; }
  BucketId size() const { return narrow(buckets_.size()); }
  Bucket& operator[](BucketId id) { return buckets_[id]; }
  const Bucket& operator[](BucketId id) const { return buckets_[id]; }
  /// The rows after the regular ones, for a bucket of a round that has been finished.
  std::span<const ListedRow> listed_rows(const Bucket& bucket) const {
    return {listed_.data() + bucket.first_listed, bucket.rows - bucket.regular_rows};
  }

  Index repeats() const { return repeats_; }

 private:
  struct Entry {
    NodeId node;
    std::uint32_t first_argument, argument_count;
    Slot slot;
    std::uint32_t same_hash;  ///< The next in its chain.
  };

  /// As one word: the next node loads it so, and a load cannot be forwarded from two stores.
  void set_slot(NodeId node, BucketId id, std::uint32_t row) {
    static_assert(std::endian::native == std::endian::little);
    slots_[node] = std::bit_cast<Slot>(pack_words(row, id));
  }
  std::uint32_t irregular_row(NodeId node, BucketId id);
  std::span<const Slot> arguments(const Entry& entry) const {
    return {arguments_.data() + entry.first_argument, entry.argument_count};
  }

  const Tape& tape_;
  const ExecutorOptions& options_;
  FlatArray<Slot> slots_;  // Per recorded node.
  std::vector<Bucket> buckets_;

  // Of the round.
  BucketId first_of_round_ = 0;
  FlatArray<Entry> entries_;
  FlatArray<Slot> arguments_;
  FlatArray<ListedRow> listed_;        // The entries, bucket by bucket.
  std::vector<std::uint32_t> chains_;  // Entries by the hash of their bucket and arguments.
  Index repeats_ = 0;
};

}  // namespace copse::detail
