#include "ops/recording/record.h"

#include <ranges>

#include "ops/recording/rows.h"

namespace copse::detail {
namespace {

/// Stands for an op's name in a key. Names are the library's own literals, which lie close enough
/// together for the low bits of their addresses to differ.
std::uint32_t name_word(const char* name) { return narrow(reinterpret_cast<std::uintptr_t>(name)); }

/// Records a node whose signature has its dims, and the types of its operands.
Expr record_by_types(Op op, Operands operands, ValueType result, Dims dims, Data data) {
  const Argument& first = *operands.begin();
  Recorder& recorder = first.recorder;
  const char* name = has_trait(op, kRefuses) ? recorder.blame(first.op) : nullptr;

  const auto extents = dims.words();
  Words words(extents.begin(), extents.end());
  boost::container::static_vector<NodeId, 3> nodes;
  for (const Argument& operand : operands) {
    // An op on rows does the same whether an operand has all of them or one for all.
    words.push_back(with_batching(operand.type, Batching::fixed).index());
    nodes.push_back(operand.node);
  }
  const SignatureKey key(op, KeyScheme::general, result.id,
                         recorder.intern({words.data(), words.size()}), name_word(name));
  const Interned interned = recorder.intern(key, [&] {
    return Signature{.op = op,
                     .type = result.id,
                     .attributes = {.dims = dims, .operand_dtype = first.dtype(), .name = name}};
  });
  return recorder.append_sized(interned, result.extent, nodes, data);
}

/// For terms that are not all of one fixed type.
[[gnu::noinline]] Expr record_sized_list(Op op, const Argument& first,
                                         std::span<const Expr> terms) {
  const Composite list(first, first.op, std::tie(terms));
  const TensorType type{first.shape(), first.dtype()};
  bool has_rows = false;
  for (const Expr& each : terms) {
    const Argument term = first.beside(each);
    const auto position = &each - terms.data();
    if (term.dtype() != type.dtype) {
      first.fail("term 0 is {}, but term {} is {}", type.dtype, position, term.dtype());
    }
    if (term.value_type() != first.value_type() && term.shape() != type.shape) {
      first.fail("term 0 has shape {}, but term {} has shape {} in sample {}", type.shape, position,
                 term.shape(), first.sample());
    }
    has_rows = has_rows || term.batching() == Batching::rows;
  }
  boost::container::small_vector<NodeId, 16> nodes;
  for (const Expr term : terms) {
    nodes.push_back(has_rows ? as_rows(first.beside(term)).node : first.beside(term).node);
  }
  const auto [id, extent] =
      first.recorder.intern(type.shape, type.dtype, has_rows ? Batching::rows : Batching::ragged);
  return first.recorder.append_sized(intern_by_type(first.recorder, op, id), extent, nodes);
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
  if (is_half(working)) fail("{} has no arithmetic; convert it with `to` first", working);
}

NodeId loosened(const Argument& x) {
  const Tape& tape = x.tape();
  if (!is_fixed(x.type) || tape.signature_of(x.node).op != Op::full || x.rank() == 0) return x.node;
  const std::array pattern{tape.nodes.data(x.node, 0), tape.nodes.data(x.node, 1)};
  const auto [type, extent] = x.recorder.intern(x.shape(), x.dtype(), Batching::ragged);
  return x
      .beside(
          x.recorder.append_sized(intern_by_type(x.recorder, Op::full, type), extent, {}, pattern))
      .node;
}

Expr record(Op op, Operands operands, const TensorType& result, Dims dims, Data data,
            Batching batching) {
  if (!std::ranges::all_of(operands, is_fixed, &Argument::type)) {
    return record_ragged({op}, operands, result, batching, dims, data);
  }
  const TypeId type = operands.begin()->recorder.intern(result.shape, result.dtype);
  return record_by_types(op, operands, {type}, dims, data);
}

Expr record_rows(Op op, Operands operands, const TensorType& result, Dims dims, Data data) {
  Recorder& recorder = operands.begin()->recorder;
  return record_by_types(op, operands, recorder.intern(result.shape, result.dtype, Batching::rows),
                         dims, data);
}

Expr record_ragged(const RaggedOp& ragged, Operands operands, const TensorType& result,
                   Batching batching, Dims dims, Data data) {
  const Argument& first = *operands.begin();
  boost::container::static_vector<NodeId, 3> nodes;
  for (const Argument& operand : operands) nodes.push_back(loosened(operand));
  if (result.shape.rank() == 0) batching = Batching::fixed;
  return record_ragged(ragged, first, {nodes.data(), nodes.size()},
                       first.recorder.intern(result.shape, result.dtype, batching), dims, data);
}

Expr record_ragged(const RaggedOp& ragged, const Argument& first, std::span<const NodeId> operands,
                   ValueType result, Dims dims, Data data) {
  Recorder& recorder = first.recorder;
  const Op op = ragged.op;
  const char* name = has_trait(op, kRefuses) ? recorder.blame(first.op) : nullptr;
  const std::uint32_t count = takes_any_number(op) ? 0 : narrow(operands.size());
  const bool has_parameter = ragged.parameter != kNone;
  const std::uint32_t settings = pack_orders(ragged.orders) << 8U | count << 5U |
                                 (ragged.host_known ? 16U : 0U) | (has_parameter ? 8U : 0U) |
                                 static_cast<std::uint32_t>(first.dtype());
  const std::uint32_t rest =
      has_parameter ? recorder.intern(std::array{ragged.parameter.index(), name_word(name)}).index()
                    : name_word(name);
  const Interned interned =
      recorder.intern({op, KeyScheme::ragged, result.id, settings, rest}, [&] {
        return Signature{
            .op = op,
            .type = result.id,
            .parameter = ragged.parameter,
            .ragged = true,
            .host_known = ragged.host_known,
            .attributes = {.operand_dtype = first.dtype(), .orders = ragged.orders, .name = name}};
      });
  if (!has_dims(op)) return recorder.append_sized(interned, result.extent, operands, data);
  boost::container::static_vector<std::uint32_t, 16> words(data.begin(), data.end());
  for (const std::uint32_t word : dims.words()) words.push_back(word);
  return recorder.append_sized(interned, result.extent, operands, words);
}

Expr record_full(Recorder& recorder, ValueType type, Scalar value) {
  return recorder.append_sized(intern_by_type(recorder, Op::full, type.id), type.extent, {},
                               fill_pattern(value, dtype_of(type.id)));
}

Expr record_list(Op op, std::span<const Expr> terms, const char* function) {
  if (terms.empty()) fail(function, "needs at least one term, since an empty list has no shape");
  const Argument first(terms.front(), function);
  Recorder& recorder = first.recorder;
  if (first.dtype() != DType::float32 && first.dtype() != DType::int64) first.require_real();
  if (!is_fixed(first.type)) return record_sized_list(op, first, terms);
  if (recorder.are_recent(terms, first.type)) [[likely]] {
    const auto nodes = std::views::transform(terms, [](Expr x) { return Recorder::node_of(x); });
    return recorder.append(intern_by_type(recorder, op, first.type), nodes);
  }
  const auto nodes = recorder.nodes_of(terms, function);
  for (const NodeId node : nodes) {
    if (recorder.tape().nodes[node].type != first.type) return record_sized_list(op, first, terms);
  }
  return recorder.append(intern_by_type(recorder, op, first.type), nodes);
}

void append_address(const void* address, Words& words) {
  const auto bits = reinterpret_cast<std::uintptr_t>(address);
  words.insert(words.end(), {narrow(bits), narrow(std::uint64_t{bits} >> 32U)});
}

std::uint32_t pack_orders(const ProductOrders& orders) {
  const auto bits = [](MatrixOrder order) {
    return (order.transposed ? 1U : 0U) | (order.interleaved ? 2U : 0U);
  };
  return bits(orders.left) | bits(orders.right) << 2U | bits(orders.result) << 4U;
}

WordListId intern_callee(Recorder& recorder, const void* callee, std::span<const NodeId> inputs,
                         std::uint64_t variant) {
  const Tape& tape = recorder.tape();
  Words words;
  append_address(callee, words);
  words.insert(words.end(), {narrow(variant), narrow(variant >> 32U)});
  for (const NodeId input : inputs) {
    const auto [type, extent] = tape.nodes.type(input);
    words.push_back(type.index());
    if (is_plain(type)) continue;
    words.insert(words.end(), {extent, tape.signature_of(input).host_known ? 1U : 0U});
  }
  return recorder.intern({words.data(), words.size()});
}

std::vector<TensorType> types_of(const Tape& tape, std::span<const NodeId> nodes) {
  std::vector<TensorType> types;
  types.reserve(nodes.size());
  for (const NodeId node : nodes) types.push_back(tape.type_of(node));
  return types;
}

}  // namespace copse::detail
