#include "scheduler/cells/library.h"

#include <algorithm>

#include "runtime/support/bits.h"

namespace copse::detail {

CellId CellLibrary::intern(std::span<const BodyOp> body) {
  words_.resize(body.size_bytes() / sizeof(std::uint32_t));
  std::ranges::copy(std::as_bytes(body), std::as_writable_bytes(std::span(words_)).begin());
  const CellId id(bodies_.intern(words_));
  cells_.resize(bodies_.size());
  return id;
}

std::vector<BodyOp> CellLibrary::body_of(CellId id) const {
  const auto bytes = std::as_bytes(bodies_[id.index()]);
  std::vector<BodyOp> body(bytes.size() / sizeof(BodyOp));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(body)).begin());
  return body;
}

void CellLibrary::want_output(CellId id, std::uint32_t op) {
  Entry& entry = cells_[id];
  if (std::exchange(entry.round, round_) != round_) entry.outputs = 0;
  entry.outputs |= bit(op);
}

const CompiledCell& CellLibrary::find_forward(CellId id) {
  Entry& entry = cells_[id];
  auto found = programs_.find({id, entry.outputs, 0, 0});
  if (found == programs_.end()) {
    found = programs_
                .emplace(std::tuple(id, entry.outputs, 0, 0),
                         compile_forward(body_of(id), entry.outputs))
                .first;
    found->second.cell = id;
  }
  return *(entry.program = &found->second);
}

const CompiledCell& CellLibrary::backward(const CompiledCell& forward, std::uint64_t upstream,
                                          std::uint64_t wanted) {
  const std::tuple key(forward.cell, forward.outputs, upstream, wanted);
  if (const auto found = programs_.find(key); found != programs_.end()) return found->second;
  return programs_[key] = compile_backward(body_of(forward.cell), forward, upstream, wanted);
}

}  // namespace copse::detail
