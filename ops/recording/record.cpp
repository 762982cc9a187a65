#include "ops/recording/record.h"

#include <boost/container/small_vector.hpp>

namespace copse::detail {
namespace {

using Words = boost::container::small_vector<std::uint32_t, 16>;

void append_address(const void* address, Words& words) {
  const auto bits = reinterpret_cast<std::uintptr_t>(address);
  words.insert(words.end(), {narrow(bits), narrow(std::uint64_t{bits} >> 32U)});
}

}  // namespace

Shape with_extent(const Shape& shape, int axis, Index extent) {
  Extents extents = extents_of(shape);
  extents[axis] = extent;
  return shape_from(extents);
}

std::uint32_t size_of_axes(const Shape& shape, int first, int last) {
  Index size = 1;
  for (int axis = first; axis < last; ++axis) size *= shape[axis];
  return narrow(size);
}

int Argument::axis(Index dim, int rank) const {
  rank = std::max(rank, 1);
  if (dim < -rank || dim >= rank) fail("dim {} is out of range for shape {}", dim, shape());
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

int Argument::true_axis(Index dim) const {
  if (rank() == 0) fail("a scalar has no axis");
  return axis(dim);
}

void Argument::require_dtype(DType wanted, const char* role) const {
  if (dtype() != wanted) fail("{} must be {}, but is {}", role, wanted, dtype());
}

void Argument::require_real() const {
  require_arithmetic(dtype());
  if (!is_floating(dtype())) fail("takes float32 or float64, but got {}", dtype());
}

void Argument::require_arithmetic(DType working) const {
  if (working == DType::float16) fail("float16 has no arithmetic; convert it with `to` first");
}

Expr record(Op op, std::initializer_list<Argument> operands, const TensorType& result, Dims dims,
            std::span<const std::uint32_t> data) {
  const Argument& first = *operands.begin();
  Tape& tape = first.tape;
  const TypeId type = tape.intern(result.shape, result.dtype);
  const char* name = can_refuse(op) ? tape.blame(first.op) : nullptr;

  Words words{dims.m, dims.k, dims.n, dims.count};
  for (const Argument& operand : operands) words.push_back(operand.type);
  if (name != nullptr) append_address(name, words);
  // Keys that begin with `kNone` are left to this function.
  const Interned interned =
      tape.intern({op, kNone, type, tape.intern({words.data(), words.size()})}, [&] {
        return Signature{
            .op = op,
            .type = type,
            .attributes = {.dims = dims, .operand_dtype = first.dtype(), .name = name}};
      });

  words.clear();
  for (const Argument& operand : operands) words.push_back(operand.node);
  words.insert(words.end(), data.begin(), data.end());
  return tape.append(interned, narrow(operands.size()), words);
}

Expr record_full(Tape& tape, TypeId type, Scalar value) {
  return tape.append(intern_by_type(tape, Op::full, type), 0, fill_pattern(value, dtype_of(type)));
}

Expr record_list(Op op, std::span<const Expr> terms, const char* function) {
  if (terms.empty()) fail(function, "needs at least one term, since an empty list has no shape");
  const Argument first(terms.front(), function);
  Tape& tape = first.tape;
  if (first.dtype() != DType::float32 && first.dtype() != DType::int64) first.require_real();
  const auto nodes = tape.nodes_of(terms, function);
  for (const NodeId& node : nodes) {
    if (tape.nodes()[node].type == first.type) continue;
    const auto [shape, dtype] = tape.type_of(node);
    const auto term = &node - nodes.data();
    if (dtype != first.dtype()) {
      first.fail("term 0 is {}, but term {} is {}", first.dtype(), term, dtype);
    }
    first.fail("term 0 has shape {}, but term {} has shape {}", first.shape(), term, shape);
  }
  return tape.append(intern_by_type(tape, op, first.type), narrow(nodes.size()), nodes);
}

std::uint32_t intern_callee(Tape& tape, const void* callee, std::span<const NodeId> inputs) {
  Words words;
  append_address(callee, words);
  for (const NodeId input : inputs) words.push_back(tape.nodes()[input].type);
  return tape.intern({words.data(), words.size()});
}

std::vector<TensorType> types_of(const Tape& tape, std::span<const NodeId> nodes) {
  std::vector<TensorType> types;
  types.reserve(nodes.size());
  for (const NodeId node : nodes) types.push_back(tape.type_of(node));
  return types;
}

}  // namespace copse::detail
