#pragma once

// What the functions that record ops share.

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <span>
#include <vector>

#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>

#include "ops/recording/transcript.h"
#include "runtime/ir/op.h"
#include "runtime/support/fail.h"
#include "runtime/tape/recorder.h"

namespace copse::detail {

/// A shape being worked out. It has room for one axis too many, which `Shape` then reports.
using Extents = boost::container::static_vector<Index, Shape::kMaxRank + 1>;

inline Extents extents_of(const Shape& shape) {
  return {shape.extents().begin(), shape.extents().end()};
}
inline Shape shape_from(const Extents& extents) {
  return Shape(std::span(extents.data(), extents.size()));
}
/// `shape` with one of its axes set to `extent`.
Shape with_extent(const Shape& shape, int axis, Index extent);
/// The number of elements that the axes from `first` up to `last` span.
std::uint32_t size_of_axes(const Shape& shape, int first, int last);

/// A checked handle, taken apart for recording.
struct Argument {
  [[gnu::always_inline]] Argument(Recorder& owner, Expr x, const char* function)
      : recorder(owner),
        node(owner.node(x, function)),
        type(tape().nodes[node].type),
        op(function) {}
  [[gnu::always_inline]] Argument(Expr x, const char* function)
      : Argument(Recorder::of(x, function), x, function) {}

  operator Expr() const { return recorder.handle(node); }
  /// Another argument of the same op. It must be of the same graph.
  [[gnu::always_inline]] Argument beside(Expr other) const { return {recorder, other, op}; }

  const Tape& tape() const { return recorder.tape(); }
  ValueType value_type() const { return tape().nodes.type(node); }
  Shape shape() const { return tape().types.shape(value_type()); }
  int rank() const { return tape().types.rank(value_type()); }
  /// The number of its elements.
  Index size() const { return tape().floats_of(node) / floats_per_element(dtype()); }
  DType dtype() const { return dtype_of(type); }
  Batching batching() const { return batching_of(type); }
  bool is_plain_vector() const { return is_plain(type) && tape().types.shape(type).rank() == 1; }
  /// Whether it is float32, and either a fixed vector or rows of vectors.
  bool has_float_vectors() const {
    return dtype() == DType::float32 && batching() != Batching::ragged &&
           tape().types.shape(type).rank() == 1;
  }
  bool is_host_known() const { return tape().signature_of(node).host_known; }
  /// The sample that is being recorded, for a message.
  std::uint32_t sample() const { return recorder.context().sample; }

  /// Throws in the name of the function that the user called.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<const Args&...> what, const Args&... args) const {
    detail::fail(recorder.blame(op), what, args...);
  }
  /// The axis, among `rank` of them, that `dim` names. As in PyTorch, a negative `dim` counts from
  /// the end, and a scalar is taken to have one axis.
  int axis(Index dim, int rank) const;
  int axis(Index dim) const { return axis(dim, rank()); }
  /// Likewise, for ops that cannot take a scalar.
  int true_axis(Index dim) const;
  void require_dtype(DType wanted, const char* role) const;
  /// Throws unless it is float32 or float64.
  void require_real() const;
  /// Throws if the op would have to compute in float16 or bfloat16.
  void require_arithmetic(DType working) const;

  Recorder& recorder;
  NodeId node;
  TypeId type;
  const char* op;  ///< The name of the function that was given it.
};

/// The first argument of an op that records others, or a primitive with another name. While it
/// lives, errors and profiles name that op in their place. No value may be read meanwhile.
class Composite : public Argument {
 public:
  Composite(Expr x, const char* function)
      : Argument(x, function), is_outermost_(recorder.begin_composite(function)) {}
  /// For a public op, with all its arguments in order. An exported cell then has that op, and not
  /// the public ops that it is made of.
  template <class... Arguments>
  Composite(Expr x, const char* function, const std::tuple<Arguments...>& arguments)
      : Composite(x, function) {
    if (Transcript* transcript = recorder.transcript()) [[unlikely]] {
      is_transcribed_ =
          transcript->begin(function, arguments, tape().nodes.end_id(), recorder.context().no_grad);
    }
  }
  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;
  ~Composite() {
    if (is_outermost_) recorder.end_composite();
    if (is_transcribed_) recorder.transcript()->end(tape().nodes.end_id());
  }

 private:
  bool is_outermost_, is_transcribed_ = false;
};

/// Interns an op whose signature follows from the result's type alone. Nearly every op calls it,
/// and a call would cost as much as its work.
[[gnu::always_inline]] inline Interned intern_by_type(Recorder& recorder, Op op, TypeId type) {
  const auto make = [=] {
    return Signature{.op = op,
                     .type = type,
                     .ragged = batching_of(type) == Batching::ragged,
                     .attributes = {.operand_dtype = dtype_of(type)}};
  };
  // The caller's type is returned, not the stored one, so that the processor can start on the next
  // op before this look-up has finished.
  return {recorder.intern({op, type}, make).signature, type};
}

// The next three record any op with one to three operands, computing in the dtype of the first. The
// commonest ops make their own keys instead, which is quicker.

using Operands = std::initializer_list<Argument>;
using Data = std::span<const std::uint32_t>;

/// An op on whole values. If they are all fixed, so is the result. If not, the node is ragged, and
/// its result has that `batching`.
Expr record(Op op, Operands operands, const TensorType& result, Dims dims = {}, Data data = {},
            Batching batching = Batching::ragged);
/// An op that goes row by row, and has the dims of one. Each operand is rows, or fixed and one row.
Expr record_rows(Op op, Operands operands, const TensorType& result, Dims dims = {},
                 Data data = {});

/// An op, and what its ragged nodes must share beside their types. See `Signature`.
struct RaggedOp {
  Op op;
  ParameterId parameter = kNone;
  bool host_known = false;
  ProductOrders orders;
};
/// A node that merges with others of any shapes.
Expr record_ragged(const RaggedOp& ragged, Operands operands, const TensorType& result,
                   Batching batching, Dims dims = {}, Data data = {});
/// Likewise for any number of operands. `first` is one of them, or stands in for them in errors.
Expr record_ragged(const RaggedOp& ragged, const Argument& first, std::span<const NodeId> operands,
                   ValueType result, Dims dims = {}, Data data = {});

/// `x`, or for a constant vector a ragged one like it. A constant that a ragged op takes is likely
/// to have its sample's length, and would be filled in by a step for each length.
NodeId loosened(const Argument& x);

/// `type` is fixed or ragged.
Expr record_full(Recorder& recorder, ValueType type, Scalar value);
/// Records an op of `Form::list`.
Expr record_list(Op op, std::span<const Expr> terms, const char* function);

using Words = boost::container::small_vector<std::uint32_t, 16>;
void append_address(const void* address, Words& words);
std::uint32_t pack_orders(const ProductOrders& orders);
/// An id for a traced cell or a custom op together with the types of its inputs, to use in a key.
WordListId intern_callee(Recorder& recorder, const void* callee, std::span<const NodeId> inputs,
                         std::uint64_t variant = 0);
std::vector<TensorType> types_of(const Tape& tape, std::span<const NodeId> nodes);

}  // namespace copse::detail
