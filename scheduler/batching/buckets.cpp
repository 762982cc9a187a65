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

void Buckets::begin_round(const LiveNodes& live, const PassOptions& options, CellLibrary& library) {
  library_ = &library;
  for (; first_of_round_ < end_id(); ++first_of_round_) buckets_[first_of_round_].time = 0;
  entries_.clear();
  arguments_.clear();
  repeats_ = 0;
  const std::size_t new_nodes = live.end_node() - slots_.end_id();
  std::fill_n(slots_.extend(new_nodes), new_nodes, Slot{kNone, 0});
  entries_.make_room(live.size());
  chain_shift_ = std::countl_zero(std::uint64_t{live.size()} | 1U);
  if (options.dedup) chains_.assign((UINT64_MAX >> chain_shift_) + 1, kNone);
}

BucketId Buckets::open(const Tape& tape, const PassOptions& options, const Unit& unit, Time time,
                       BucketId lead, std::uint32_t turn) {
  const NodeId node = unit.node;
  const SignatureId signature = tape.nodes[node].signature;
  const Signature& facts = tape.signatures[signature];
  const Op op = facts.op;
  const bool observed = tape.has_observed_uses(facts);
  // A ragged constant is as large as its sample, and only fuses with its reader if it has its own.
  const bool is_unique = has_trait(op, kUnique) || (op == Op::full && facts.ragged);
  const Bucket::Kind kind = bucket_kind(tape, signature, options);
  Bucket bucket{.time = time,
                .unit_kind = unit.kind,
                .signature = signature,
                .first_node = node,
                .lead = lead,
                .turn = turn,
                .kind = kind,
                .data_words = facts.data_words(),
                .merges_repeats = options.dedup && !is_unique && !observed,
                .lists_nodes = kind == Bucket::Kind::computed && (options.keeps_all || observed),
                .has_extents = !is_fixed(facts.type)};
  if (unit.is_cell()) {
    bucket.data_words = static_cast<std::uint8_t>(program(bucket).data_words);
    bucket.ops = static_cast<std::uint8_t>(program(bucket).steps.size());
  }
  const auto operands = unit.operands();
  const bool can_be_regular = !operands.empty() && operands.size() <= 2 &&
                              info(op).form != Form::list && bucket.data_words == 0 &&
                              !bucket.lists_nodes &&
                              (facts.is_uniform() || kind == Bucket::Kind::slice);
  if (can_be_regular) {
    bucket.front = slots_[operands.front()];
    bucket.back = slots_[operands.back()];
  }
  const BucketId id = end_id();
  buckets_.push_back(bucket);
  if (unit.is_cell()) {
    const std::size_t outputs = program(bucket).parts.size();
    bucket.kind = Bucket::Kind::output;
    bucket.front = {id, 0};
    buckets_.insert(buckets_.end(), outputs, bucket);
  }
  return id;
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

void Buckets::truncate(const Mark& mark, const LiveNodes& live) {
  if (mark.end != end_id()) live.for_results([&](NodeId node) { slots_[node].bucket = kNone; });
  buckets_.resize(mark.end.index());
  slots_.truncate(mark.first_unseen_node.index());
}

void Buckets::clear() {
  slots_.clear();
  buckets_.clear();
  first_of_round_ = BucketId(0);
}

}  // namespace copse::detail
