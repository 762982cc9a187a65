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
  Recorder& recorder = first.recorder;
  const TypeId type = recorder.intern(result.shape, result.dtype);
  const char* name = has_trait(op, kRefuses) ? recorder.blame(first.op) : nullptr;

  const auto extents = dims.words();
  Words words(extents.begin(), extents.end());
  boost::container::static_vector<NodeId, 3> nodes;
  for (const Argument& operand : operands) {
    words.push_back(operand.type.index());
    nodes.push_back(operand.node);
  }
  if (name != nullptr) append_address(name, words);
  const WordListId rest = recorder.intern({words.data(), words.size()});
  const Interned interned = recorder.intern({op, KeyScheme::general, type, rest}, [&] {
    return Signature{.op = op,
                     .type = type,
                     .attributes = {.dims = dims, .operand_dtype = first.dtype(), .name = name}};
  });
  return recorder.append(interned, nodes, data);
}

Expr record_full(Recorder& recorder, TypeId type, Scalar value) {
  return recorder.append(intern_by_type(recorder, Op::full, type), {},
                         fill_pattern(value, dtype_of(type)));
}

Expr record_list(Op op, std::span<const Expr> terms, const char* function) {
  if (terms.empty()) fail(function, "needs at least one term, since an empty list has no shape");
  const Argument first(terms.front(), function);
  Recorder& recorder = first.recorder;
  const Tape& tape = recorder.tape();
  if (first.dtype() != DType::float32 && first.dtype() != DType::int64) first.require_real();
  const auto nodes = recorder.nodes_of(terms, function);
  for (const NodeId& node : nodes) {
    if (tape.nodes[node].type == first.type) continue;
    const auto [shape, dtype] = tape.type_of(node);
    const auto term = &node - nodes.data();
    if (dtype != first.dtype()) {
      first.fail("term 0 is {}, but term {} is {}", first.dtype(), term, dtype);
    }
    first.fail("term 0 has shape {}, but term {} has shape {}", first.shape(), term, shape);
  }
  return recorder.append(intern_by_type(recorder, op, first.type), nodes);
}

WordListId intern_callee(Recorder& recorder, const void* callee, std::span<const NodeId> inputs) {
  Words words;
  append_address(callee, words);
  for (const NodeId input : inputs) words.push_back(recorder.tape().nodes[input].type.index());
  return recorder.intern({words.data(), words.size()});
}

std::vector<TensorType> types_of(const Tape& tape, std::span<const NodeId> nodes) {
  std::vector<TensorType> types;
  types.reserve(nodes.size());
  for (const NodeId node : nodes) types.push_back(tape.type_of(node));
  return types;
}

}  // namespace copse::detail
