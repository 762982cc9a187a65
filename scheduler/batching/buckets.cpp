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
  live_ = &live;
  library_ = &library;
  for (; first_of_round_ < end_id(); ++first_of_round_) buckets_[first_of_round_].time = 0;
  repeats_ = 0;
  slots_.append(live.end_node() - slots_.end_id(), Slot{kNone, 0});
  members_.clear();
  members_.make_room(live.size());
  chains_.clear();
  chain_shift_ = std::countl_zero(2 * std::uint64_t{live.size()} | 1U);
  if (options.dedup) chains_.append((UINT64_MAX >> chain_shift_) + 1, kNone);
}

BucketId Buckets::open(const Tape& tape, const PassOptions& options, const Unit& unit, Time time,
                       BucketId lead) {
  const BucketId id = end_id();
  const SignatureId signature = tape.nodes[unit.node].signature;
  const Signature& facts = tape.signatures[signature];
  const Op op = facts.op;
  const bool observed = tape.has_observed_uses(facts);
  // A ragged constant is as large as its sample, and only fuses with its reader if it has its own.
  const bool is_unique = has_trait(op, kUnique) || (op == Op::full && facts.ragged);
  const Bucket::Kind kind = bucket_kind(tape, signature, options);
  const bool lists_nodes = kind == Bucket::Kind::computed && (options.keeps_all || observed);
  const CompiledCell* const cell = unit.is_cell() ? &library_->forward(unit.cell()) : nullptr;
  const std::size_t data_words = cell == nullptr ? facts.data_words() : cell->data_words;
  const auto operands = unit.operands();
  const bool is_regular = (operands.size() == 1 || operands.size() == 2) && data_words == 0 &&
                          info(op).form != Form::list && !lists_nodes && facts.is_uniform();

  const std::size_t outputs = cell == nullptr ? 0 : cell->parts.size();
  Bucket* const added = buckets_.extend(1 + outputs);
  *added = {.time = time,
            .unit_kind = unit.kind,
            .signature = signature,
            .first_node = unit.node,
            .lead = lead,
            .successor = id,
            .kind = kind,
            .data_words = static_cast<std::uint8_t>(data_words),
            .ops = static_cast<std::uint8_t>(cell == nullptr ? 1 : cell->steps.size()),
            .merges_repeats = options.dedup && !is_unique && !observed,
            .lists_nodes = lists_nodes,
            .is_regular = is_regular,
            .has_extents = !is_fixed(facts.type)};
  if (!operands.empty()) {
    added->front = slots_[operands.front()];
    added->back = slots_[operands.back()];
  }
  for (Bucket& output : std::span(added + 1, outputs)) {
    output = *added;
    output.kind = Bucket::Kind::output;
    output.front = {id, 0};
  }
  return id;
}

void Buckets::end_regularity(BucketId id) {
  Bucket& bucket = buckets_[id];
  bucket.is_regular = false;
  if (!bucket.merges_repeats) return;
  for (std::uint32_t i = bucket.last_member; i != kNone;) {
    Member& member = members_[i];
    std::uint32_t& chain = chain_for(*member.unit, member.unit->operands(), id, bucket);
    i = std::exchange(member.previous, std::exchange(chain, i));
  }
}

void Buckets::truncate(const Mark& mark, const LiveNodes& live) {
  if (mark.end != end_id() && mark.first_unseen_node > NodeId(0)) {
    live.for_results([&](NodeId node) { slots_[node].bucket = kNone; });
  }
  buckets_.truncate(mark.end.index());
  slots_.truncate(mark.first_unseen_node.index());
}

void Buckets::clear() {
  slots_.clear();
  buckets_.clear();
  first_of_round_ = BucketId(0);
}

}  // namespace copse::detail
