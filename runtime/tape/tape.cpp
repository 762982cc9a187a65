#include "runtime/tape/tape.h"

#include "runtime/support/fail.h"

namespace copse::detail {

void NodeList::reject_size() {
  fail("graph", "it has over {} operations and operands; use smaller batches", kMaxSize);
}

void NodeList::make_room(std::size_t count, std::size_t arguments) {
  constexpr std::size_t kLeastSpare = 64 * kFewArguments;
  const std::size_t total = nodes_.size() + count + arguments_.size() + arguments;
  if (total > kMaxSize) reject_size();
  nodes_.make_room(count + kPadding);
  arguments_.make_room(arguments + kPadding + kLeastSpare);
  const std::size_t spare_arguments = arguments_.room() - arguments - kPadding;
  end_of_room_ = nodes_.size() + count +
                 std::min({nodes_.room() - count - kPadding, spare_arguments / kFewArguments,
                           (kMaxSize - total) / (kFewArguments + 1)});
}

void Tape::truncate(Region first_dropped) {
  nodes.truncate(first_dropped.first_node);
  inputs.truncate(first_dropped.first_input);
  stored.resize(first_dropped.first_stored);
  provenance.truncate(first_dropped.first_node);
  if (nodes.size() > 0) return;
  signatures.clear();
  types.clear();
  parameters.clear();
  has_computed_lookups = false;
}

}  // namespace copse::detail
