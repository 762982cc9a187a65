#pragma once

// What the functions that record ops share.

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <span>
#include <vector>

#include <boost/container/static_vector.hpp>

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
  Argument beside(Expr other) const { return {recorder, other, op}; }

  const Tape& tape() const { return recorder.tape(); }
  /// A copy, because interning another shape moves the tape's.
  Shape shape() const { return tape().types.shape(type); }
  int rank() const { return tape().types.shape(type).rank(); }
  DType dtype() const { return dtype_of(type); }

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
  /// Throws if the op would have to compute in float16.
  void require_arithmetic(DType working) const;

  Recorder& recorder;
  NodeId node;
  TypeId type;
  const char* op;  ///< The name of the function that was given it.
};

/// The first argument of an op that records others. While it lives, their errors name that op.
class Composite : public Argument {
 public:
  Composite(Expr x, const char* function)
      : Argument(x, function), outer_(recorder.set_composite(recorder.blame(function))) {}
  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;
  ~Composite() { recorder.set_composite(outer_); }

 private:
  const char* outer_;
};

/// Interns an op whose signature follows from the result's type alone. Nearly every op calls it,
/// and a call would cost as much as its work.
[[gnu::always_inline]] inline Interned intern_by_type(Recorder& recorder, Op op, TypeId type) {
  const auto make = [=] {
    return Signature{.op = op, .type = type, .attributes = {.operand_dtype = dtype_of(type)}};
  };
  // The caller's type is returned, not the stored one, so that the processor can start on the next
  // op before this look-up has finished.
  return {recorder.intern({op, type}, make).signature, type};
}

/// Records any op with one to three operands, computing in the dtype of the first. The commonest
/// ops make their own keys instead, which is quicker.
Expr record(Op op, std::initializer_list<Argument> operands, const TensorType& result,
            Dims dims = {}, std::span<const std::uint32_t> data = {});
Expr record_full(Recorder& recorder, TypeId type, Scalar value);
/// Records an op of `Form::list`.
Expr record_list(Op op, std::span<const Expr> terms, const char* function);

/// An id for a traced cell or a custom op together with the types of its inputs, to use in a key.
WordListId intern_callee(Recorder& recorder, const void* callee, std::span<const NodeId> inputs);
std::vector<TensorType> types_of(const Tape& tape, std::span<const NodeId> nodes);

}  // namespace copse::detail
