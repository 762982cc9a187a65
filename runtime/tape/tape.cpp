#include "runtime/tape/tape.h"

#include "runtime/support/fail.h"

namespace copse::detail {

void NodeList::reject_size() {
  fail("graph", "it has over {} operations and operands; use smaller batches", kMaxSize);
}

std::uint32_t Tape::add_input(std::span<const std::byte> bytes, DType dtype) {
  const std::size_t offset = round_up(inputs.size(), floats_per_element(dtype));
  const std::size_t end = offset + bytes.size() / sizeof(float);
  if (end > Shape::kMaxSize) fail("input", "one graph holds at most 8 GiB of inputs");
  inputs.resize(end);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(inputs).subspan(offset)).begin());
  return narrow(offset);
}

void Tape::clear() {
  nodes.clear();
  signatures.clear();
  types.clear();
  parameters.clear();
  inputs.clear();
  provenance.clear();
}

}  // namespace copse::detail
