#include "scheduler/batching/buckets.h"

#include <algorithm>
#include <bit>

#include "ops/op.h"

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
  const Op op = tape_.signatures()[signature].op;
  if (op == Op::slice) return options_.fusion ? Bucket::Kind::slice : Bucket::Kind::computed;
  return is_view(op) ? Bucket::Kind::source : Bucket::Kind::computed;
}

BucketId Buckets::open(NodeId node, Time time, BucketId lead, std::uint32_t launch) {
  const SignatureId signature = tape_.nodes()[node].signature;
  const OpInfo& op = info(tape_.signatures()[signature].op);
  Bucket bucket{.time = time,
                .signature = signature,
                .first_node = node,
                .lead = lead,
                .launch = launch,
                .kind = kind_of(signature),
                .data_words = op.data_words,
                .merges_repeats = options_.dedup && op.purity == Purity::pure};
  // Checking must be able to name the node of any row, so it lists them all.
  const auto operands = tape_.nodes().operands(node);
  if (!operands.empty() && operands.size() <= 2 && op.op != Op::sum && op.data_words == 0 &&
      !options_.check_finite) {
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
  Entry entry{node, narrow(arguments_.size()), narrow(operands.size() + data.size()),
              bucket.last_listed, kNone};
  Slot* next = arguments_.extend(entry.argument_count);
  std::uint64_t hash = WordHash::mix(0, id);
  const auto append = [&](Slot argument) {
    *next++ = argument;
    hash = WordHash::mix(hash, std::bit_cast<std::uint64_t>(argument));
  };
  for (const NodeId operand : operands) append(slots_[operand]);
  for (const std::uint32_t word : data) append({kNone, word});

  if (bucket.merges_repeats) {
    std::uint32_t& chain = chains_[hash & (chains_.size() - 1)];
    for (std::uint32_t other = chain; other != kNone; other = entries_[other].same_hash) {
      const Slot slot = slots_[entries_[other].node];
      if (slot.bucket == id && std::ranges::equal(arguments(entries_[other]), arguments(entry))) {
        arguments_.truncate(entry.first_argument);
        ++repeats_;
        return slot.row;
      }
    }
    entry.same_hash = std::exchange(chain, narrow(entries_.size()));
  }
  bucket.last_listed = narrow(entries_.size());
  entries_.push_back(entry);
  return bucket.rows++;
}

void Buckets::list_rows(const Bucket& bucket, std::vector<ListedRow>& rows) const {
  rows.resize(bucket.rows - bucket.regular_rows);
  auto row = rows.rbegin();
  for (std::uint32_t i = bucket.last_listed; i != kNone; i = entries_[i].previous) {
    const auto all = arguments(entries_[i]);
    *row++ = {entries_[i].node, all.first(all.size() - bucket.data_words),
              all.last(bucket.data_words)};
  }
}

}  // namespace copse::detail
