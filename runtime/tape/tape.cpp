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

std::uint32_t Tape::add_input(std::span<const std::byte> bytes, DType dtype) {
  // An input is known by where it starts, so even an empty one takes some room.
  const std::size_t gap = bytes.empty() ? 1 : 0;
  const std::size_t offset = round_up(inputs.size(), floats_per_element(dtype));
  const std::size_t end = offset + bytes.size() / sizeof(float) + gap;
  if (end > Shape::kMaxSize) fail("input", "one graph holds at most 8 GiB of inputs");
  inputs.extend(end - inputs.size());
  std::copy_n(bytes.data(), bytes.size(), reinterpret_cast<std::byte*>(&inputs[offset]));
  return narrow(offset);
}

void Tape::clear() {
  nodes.clear();
  signatures.clear();
  types.clear();
  parameters.clear();
  inputs.clear();
  provenance.clear();
  has_computed_lookups = false;
}

}  // namespace copse::detail
