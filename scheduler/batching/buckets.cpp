#include "scheduler/batching/buckets.h"

#include <algorithm>
#include <bit>

namespace copse::detail {

Bucket::Kind bucket_kind(const Tape& tape, SignatureId id, const PassOptions& options) {
  const Signature& signature = tape.signatures[id];
  if (signature.op == Op::slice) {
    // A slice under `NoGrad` must be a copy, since a gradient would pass through a mere view.
    const bool may_be_view = options.fusion && signature.attributes.flow != Flow::never;
    const bool must_be_view = signature.is_cell_output || signature.host_known;
    return must_be_view || may_be_view ? Bucket::Kind::slice : Bucket::Kind::computed;
  }
  if (signature.op == Op::lookup && tape.has_observed_uses(signature)) {
    return Bucket::Kind::computed;
  }
  return is_view(signature.op) ? Bucket::Kind::source : Bucket::Kind::computed;
}

void Buckets::begin_round(const Tape& tape, const LiveNodes& live, const PassOptions& options) {
  for (; first_of_round_ < end_id(); ++first_of_round_) buckets_[first_of_round_].time = 0;
  entries_.clear();
  arguments_.clear();
  repeats_ = 0;
  const std::size_t new_nodes = tape.nodes.size() - slots_.size();
  std::ranges::fill(std::as_writable_bytes(std::span(slots_.extend(new_nodes), new_nodes)),
                    std::byte{0xFF});  // That makes each bucket `kNone`, at the speed of `memset`.
  if (options.dedup) chains_.assign(std::bit_ceil(live.size() / 2 + 1), kNone);
}

BucketId Buckets::open(const Tape& tape, const PassOptions& options, NodeId node, Time time,
                       BucketId lead, std::uint32_t turn) {
  const SignatureId signature = tape.nodes[node].signature;
  const Signature& facts = tape.signatures[signature];
  const Op op = facts.op;
  const bool observed = tape.has_observed_uses(facts);
  // A ragged constant is as large as its sample, and only fuses with its reader if it has its own.
  const bool is_unique = has_trait(op, kUnique) || (op == Op::full && facts.ragged);
  const Bucket::Kind kind = bucket_kind(tape, signature, options);
  Bucket bucket{.time = time,
                .signature = signature,
                .first_node = node,
                .lead = lead,
                .turn = turn,
                .kind = kind,
                .data_words = facts.data_words(),
                .merges_repeats = options.dedup && !is_unique && !observed,
                .lists_nodes = kind == Bucket::Kind::computed && (options.keeps_all || observed),
                .has_extents = !is_fixed(facts.type)};
  const auto operands = tape.nodes.operands(node);
  const bool can_be_regular = !operands.empty() && operands.size() <= 2 &&
                              info(op).form != Form::list && bucket.data_words == 0 &&
                              !bucket.lists_nodes &&
                              (facts.is_uniform() || kind == Bucket::Kind::slice);
  if (can_be_regular) {
    bucket.front = slots_[operands.front()];
    bucket.back = slots_[operands.back()];
  }
  buckets_.push_back(bucket);
  return buckets_.last_id();
}

std::uint32_t Buckets::irregular_member(const NodeList& nodes, NodeId node, BucketId id) {
  Bucket& bucket = buckets_[id];
  const std::uint32_t data_words = bucket.data_words;
  if (bucket.kind == Bucket::Kind::source) return data_words == 0 ? 0 : nodes.data(node);

  const auto operands = nodes.operands(node);
  const std::uint32_t first = narrow(arguments_.size());
  const std::uint32_t count = narrow(operands.size() + data_words + (bucket.has_extents ? 1 : 0));
  const std::span wanted(arguments_.extend(count), count);
  Slot* next = wanted.data();
  std::uint64_t hash = WordHash::mix(0, id.index());
  const auto append = [&](Slot argument) {
    *next++ = argument;
    hash = WordHash::mix(hash, std::bit_cast<std::uint64_t>(argument));
  };
  for (const NodeId operand : operands) append(slots_[operand]);
  const auto append_word = [&](std::uint32_t word) {
    append(std::bit_cast<Slot>(pack_words(word, kNone)));
  };
  if (bucket.has_extents) append_word(nodes.type(node).extent);
  for (std::uint32_t i = 0; i < data_words; ++i) append_word(nodes.data(node, i));

  std::uint32_t same_hash = kNone;
  if (bucket.merges_repeats) {
    std::uint32_t& chain = chains_[hash & (chains_.size() - 1)];
    for (std::uint32_t i = chain; i != kNone; i = entries_[i].same_hash) {
      const Entry& other = entries_[i];
      if (other.slot.bucket == id && std::ranges::equal(arguments(other), wanted)) {
        arguments_.truncate(first);
        ++repeats_;
        return other.slot.member;
      }
    }
    same_hash = std::exchange(chain, narrow(entries_.size()));
  }
  entries_.push_back({node, first, count, {id, bucket.size}, same_hash});
  return bucket.size++;
}

void Buckets::end_round() {
  listed_.clear();
  for (const BucketId id : of_round()) {
    Bucket& bucket = buckets_[id];
    bucket.first_listed = narrow(listed_.size());
    listed_.extend(bucket.size - bucket.regular);
  }
  for (const Entry& entry : entries_) {
    const Bucket& bucket = buckets_[entry.slot.bucket];
    listed_[bucket.first_listed + entry.slot.member - bucket.regular] = {
        arguments(entry).data(), entry.argument_count, entry.node};
  }
}

void Buckets::truncate(BucketId first, const LiveNodes& live) {
  if (first == end_id()) return;
  live.for_each([&](std::uint32_t i) { slots_[live.node(i)].bucket = kNone; });
  buckets_.resize(first.index());
}

void Buckets::clear() {
  slots_.clear();
  buckets_.clear();
  first_of_round_ = BucketId(0);
}

}  // namespace copse::detail
