#include "scheduler/batching/buckets.h"

#include <algorithm>
#include <bit>

#include "runtime/ir/op.h"

namespace copse::detail {

void Buckets::close_round() {
  for (; first_of_round_ < size(); ++first_of_round_) buckets_[first_of_round_].time = 0;
}

void Buckets::begin(const Round& round) {
  entries_.clear();
  arguments_.clear();
  repeats_ = 0;
  const std::size_t new_nodes = tape_.nodes().size() - slots_.size();
  std::ranges::fill(std::as_writable_bytes(std::span(slots_.extend(new_nodes), new_nodes)),
                    std::byte{0xFF});  // `kNone`, at the speed of `memset`.
  if (options_.dedup) chains_.assign(std::bit_ceil(round.size() / 2 + 1), kNone);
}

void Buckets::undo(const Round& round) {
  round.for_nodes([&](std::uint32_t i) {
    if (round.node(i) < slots_.size()) slots_[round.node(i)].bucket = kNone;
  });
  buckets_.resize(first_of_round_);
}

void Buckets::clear() {
  slots_.clear();
  buckets_.clear();
  first_of_round_ = 0;
}

Bucket::Kind Buckets::kind_of(SignatureId signature) const {
  const Signature& facts = tape_.signatures()[signature];
  const Op op = facts.op;
  if (op == Op::slice) {
    const bool stops =
        facts.attributes.flow == Flow::never;  // A gradient would pass through a view.
    return facts.is_output || (options_.fusion && !stops) ? Bucket::Kind::slice
                                                          : Bucket::Kind::computed;
  }
  if (op == Op::lookup && tape_.is_logged(facts)) return Bucket::Kind::computed;
  return is_view(op) ? Bucket::Kind::source : Bucket::Kind::computed;
}

BucketId Buckets::open(NodeId node, Time time, BucketId lead, std::uint32_t launch) {
  const SignatureId signature = tape_.nodes()[node].signature;
  const OpInfo& op = info(tape_.signatures()[signature].op);
  const bool logged = tape_.is_logged(tape_.signatures()[signature]);
  Bucket bucket{.time = time,
                .signature = signature,
                .first_node = node,
                .lead = lead,
                .launch = launch,
                .kind = kind_of(signature),
                .data_words = op.data_words,
                .merges_repeats = options_.dedup && op.purity == Purity::pure && !logged,
                .lists_nodes = options_.check_finite || logged};
  const auto operands = tape_.nodes().operands(node);
  if (!operands.empty() && operands.size() <= 2 && op.form != Form::list && op.data_words == 0 &&
      !bucket.lists_nodes) {
    bucket.front = slots_[operands.front()];
    bucket.back = slots_[operands.back()];
  }
  buckets_.push_back(bucket);
  return size() - 1;
}

std::uint32_t Buckets::irregular_row(NodeId node, BucketId id) {
  Bucket& bucket = buckets_[id];
  const std::span data(tape_.nodes().data(node), bucket.data_words);
  if (bucket.kind == Bucket::Kind::source) return data.empty() ? 0 : data.front();

  const auto operands = tape_.nodes().operands(node);
  const std::uint32_t first = narrow(arguments_.size());
  const std::uint32_t count = narrow(operands.size() + data.size());
  const std::span wanted(arguments_.extend(count), count);
  Slot* next = wanted.data();
  std::uint64_t hash = WordHash::mix(0, id);
  const auto append = [&](Slot argument) {
    *next++ = argument;
    hash = WordHash::mix(hash, std::bit_cast<std::uint64_t>(argument));
  };
  for (const NodeId operand : operands) append(slots_[operand]);
  for (const std::uint32_t word : data) append(std::bit_cast<Slot>(pack_words(word, kNone)));

  std::uint32_t same_hash = kNone;
  if (bucket.merges_repeats) {
    std::uint32_t& chain = chains_[hash & (chains_.size() - 1)];
    for (std::uint32_t i = chain; i != kNone; i = entries_[i].same_hash) {
      const Entry& other = entries_[i];
      if (other.slot.bucket == id && std::ranges::equal(arguments(other), wanted)) {
        arguments_.truncate(first);
        ++repeats_;
        return other.slot.row;
      }
    }
    same_hash = std::exchange(chain, narrow(entries_.size()));
  }
  entries_.push_back({node, first, count, {id, bucket.rows}, same_hash});
  return bucket.rows++;
}

void Buckets::finish() {
  listed_.clear();
  for (Bucket& bucket : std::span(buckets_).subspan(first_of_round_)) {
    bucket.first_listed = narrow(listed_.size());
    listed_.extend(bucket.rows - bucket.regular_rows);
  }
  for (const Entry& entry : entries_) {
    const Bucket& bucket = buckets_[entry.slot.bucket];
    listed_[bucket.first_listed + entry.slot.row - bucket.regular_rows] = {
        arguments(entry).data(), entry.argument_count, entry.node};
  }
}

}  // namespace copse::detail
