#include "scheduler/profile/repeats.h"

#include <algorithm>

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include "scheduler/profile/cures.h"

namespace copse::detail {
namespace {

// Numbers of nodes.
constexpr std::uint32_t kGlance = 192, kMostOfRound = 4096, kMostFollowed = 4 * kMostOfRound;
constexpr std::size_t kGlanceTable = 256, kFollowingTable = 8192;  // Powers of two.
constexpr std::uint32_t kRoundsOfGrace = 3;
constexpr double kPromising = 0.25;

/// In proportion to the work of a heavy node.
double weight_of(const Tape& tape, NodeId node) {
  const Signature& signature = tape.signature_of(node);
  const auto size = [&](ParameterId id) { return tape.parameters[id].state->values.size(); };
  std::size_t weight = tape.floats_of(node);
  if (signature.parameter != kNone) weight = size(signature.parameter) * tape.rows_of(node);
  for (const ParameterId id : signature.cell_parameters) weight += size(id);
  return static_cast<double>(weight);
}

}  // namespace

std::uint64_t Repeats::number_of(const void* address) {
  constexpr std::size_t kMostNumbers = 4096;
  if (numbers_.size() == kMostNumbers) numbers_.clear();
  return numbers_.try_emplace(address, ++next_unique_).first->second;
}

std::uint64_t Repeats::hash_of(const Tape& tape, const Signature& signature) {
  auto hash = static_cast<std::uint64_t>(signature.op);
  const auto mix = [&](std::uint64_t word) { hash = WordHash::mix(hash + 1, word); };
  const auto mix_parameter = [&](ParameterId id) {
    if (id == kNone) return;
    mix(number_of(tape.parameters[id].state.get()));
    mix(tape.parameters[id].version);
  };
  mix(pack_words(signature.offset, static_cast<std::uint32_t>(signature.attributes.dtype)));
  std::ranges::for_each(signature.attributes.dims.words(), mix);
  mix_parameter(signature.parameter);
  mix_parameter(signature.bias);
  std::ranges::for_each(signature.cell_parameters, mix_parameter);
  if (signature.cell != nullptr) mix(number_of(signature.cell.get()));
  return hash;
}

std::uint64_t Repeats::hash_of(const FinishedRound& round, NodeId node) {
  constexpr std::size_t kMostInputFloats = 1024;
  const Tape& tape = round.tape;
  const Signature& signature = tape.signature_of(node);
  const std::size_t floats = signature.op == Op::input ? tape.floats_of(node) : 0;
  // What cannot be compared, or not cheaply, equals nothing else.
  if (signature.op == Op::stored || signature.op == Op::custom || floats > kMostInputFloats) {
    return WordHash()(++next_unique_);
  }
  if (signature.op == Op::input) {
    return XXH3_64bits(tape.inputs.floats().data() + tape.nodes.data(node), floats * sizeof(float));
  }
  std::uint64_t& of_signature = signature_hashes_[tape.nodes[node].signature];
  if (of_signature == 0) of_signature = hash_of(tape, signature);
  std::uint64_t hash = of_signature;
  for (const NodeId operand : tape.nodes.operands(node)) {
    if (hashes_[operand] == 0) hashes_[operand] = WordHash()(++next_unique_);
    hash = WordHash::mix(hash + 1, hashes_[operand]);
  }
  for (std::size_t i = 0; i < signature.data_words(); ++i) {
    hash = WordHash::mix(hash + 1, tape.nodes.data(node, i));
  }
  return hash;
}

Repeats::Tally Repeats::compare(const FinishedRound& round, IdRange<NodeId> nodes) {
  const Tape& tape = round.tape;
  hashes_.resize(nodes.last.index());
  signature_hashes_.assign(tape.signatures.size(), 0);
  ++round_;
  Tally tally;
  for (const NodeId node : nodes) {
    const std::uint64_t hash = hashes_[node] = hash_of(round, node);
    if (!is_heavy(tape.signature_of(node).op) || !round.buckets.placed(node)) continue;
    Seen& seen = seen_[(hash >> 32U) & (seen_.size() - 1)];
    const Seen before = std::exchange(seen, {narrow(hash), round_});
    if (before.hash != seen.hash) {
      tally.fresh += weight_of(tape, node);
    } else if (before.round != round_) {  // Repeats within a round have run only once.
      tally.repeated += weight_of(tape, node);
    }
  }
  return tally;
}

void Repeats::examine(const FinishedRound& round) {
  if (round.is_backward) {  // No gradient flows through a store.
    nodes_to_follow_ = 0;
    return;
  }
  const auto [first, last] = round.recorded_nodes();
  if (!is_following()) {
    if (seen_.empty()) seen_.resize(kGlanceTable);
    const Tally tally = compare(round, {first, std::min(last, first + kGlance)});
    if (++glances_ < next_following_ || tally.share() < kPromising) return;
    next_following_ = 4 * glances_;
    nodes_to_follow_ = kMostFollowed;
    rounds_followed_ = 0;
    seen_.assign(kFollowingTable, {});  // What the glances saw would bias the measurement.
    return;
  }

  const std::uint32_t count = std::min({last - first, kMostOfRound, nodes_to_follow_});
  nodes_to_follow_ -= std::max(count, 1U);
  const Tally tally = compare(round, {first, first + count});
  // The first round has nothing to be compared with. One with nothing new is most likely a
  // benchmark that runs the same batch again.
  if (++rounds_followed_ > 1 && tally.fresh > 0) measured_ += tally;
  if (rounds_followed_ > kRoundsOfGrace && measured_.share() < kPromising) nodes_to_follow_ = 0;
}

Repeats& Repeats::operator+=(const Repeats& other) {
  measured_ += other.measured_;
  return *this;
}

std::optional<Finding> Repeats::finding(const Cost& cost) const {
  constexpr double kLeastShare = 0.3;
  if (share() < kLeastShare) return std::nullopt;
  const double time = share() * (cost.kernels() + cost.small_steps + cost.front_end());
  // Keeping a new value costs about as much as recording and planning it did.
  return make_finding(
      Cause::repeats, "",
      fmt::format("An earlier evaluation had done {:.0f}% of the products' work, with the same "
                  "inputs and weights.",
                  100 * share()),
      cure::kStore, {time, time - (1 - share()) * cost.front_end()}, cost.total());
}

}  // namespace copse::detail
