#pragma once

// Binds a C++ op so that it takes and gives Python's types.

#include "python/bindings/graph.h"

namespace copse::python {

using Operand = std::variant<Handle, Number>;

/// What Python passes for a parameter of that type.
template <class Type>
struct Passed {
  using As = Type;
};
template <>
struct Passed<Expr> {
  using As = const Handle&;
};
template <>
struct Passed<std::optional<Expr>> {
  using As = const std::optional<Handle>&;
};
template <>
struct Passed<std::span<const Expr>> {
  using As = const std::vector<Handle>&;
};
template <>
struct Passed<ExprOrScalar> {
  using As = const Operand&;
};
template <>
struct Passed<Scalar> {
  using As = Number;
};
template <>
struct Passed<DType> {
  using As = const Choice<DType>&;
};
template <>
struct Passed<Reduction> {
  using As = const Choice<Reduction>&;
};
template <>
struct Passed<const IndexList&> {
  using As = const std::optional<Extents>&;
};
template <>
struct Passed<const Shape&> {
  using As = const Extents&;
};

template <class Type>
using PassedAs = Passed<Type>::As;

/// Converts the arguments of one call, and gives its results the graph of the first value.
class OpCall {
 public:
  Expr operator()(const Handle& x) {
    if (state_ == nullptr) state_ = &x.state;
    return x.get();
  }
  std::optional<Expr> operator()(const std::optional<Handle>& x) {
    return x ? std::optional((*this)(*x)) : std::nullopt;
  }
  std::vector<Expr> operator()(const std::vector<Handle>& list) {
    if (!list.empty()) (*this)(list.front());
    return get_all(list);
  }
  ExprOrScalar operator()(const Operand& x) {
    if (const auto* value = std::get_if<Handle>(&x)) return (*this)(*value);
    return std::get<Number>(x).value;
  }
  Scalar operator()(Number number) { return number.value; }
  IndexList operator()(const std::optional<Extents>& dims) {
    return dims ? IndexList(values_of(*dims)) : IndexList();
  }
  Shape operator()(const Extents& shape) { return to_shape(shape); }
  template <class Plain>
  const Plain& operator()(const Plain& value) {
    return value;
  }

  Handle wrap(Expr result) const { return {*state_, result}; }
  std::vector<Handle> wrap(const std::vector<Expr>& results) const {
    return results.empty() ? std::vector<Handle>() : wrap_all(*state_, results);
  }

 private:
  const GraphRef* state_ = nullptr;
};

template <class Enum>
Enum resolve(const Choice<Enum>& choice) {
  return chosen(choice);
}
const auto& resolve(const auto& other) { return other; }

/// The types choose among a function's overloads.
template <class... Types>
struct Takes {
  /// Ops of one signature share this code, which keeps the module small and quick to compile.
  template <class Result = Expr>
  static auto op(Result (*function)(Types...)) {
    return [function](PassedAs<Types>... arguments) {
      // Resolving a name runs Python code, which must come before the graphs are checked.
      return [&](const auto&... resolved) {
        OpCall call;
        const Result result = function(call(resolved)...);
        return call.wrap(result);
      }(resolve(arguments)...);
    };
  }
  /// For an op that may evaluate an operand.
  static auto reading_op(Expr (*function)(Types...)) {
    return [unlocked = op(function)](PassedAs<Types>... arguments) {
      const ParameterLock lock(Access::read);
      return unlocked(arguments...);
    };
  }
};

// The arithmetic operators, for any mix of values and numbers. One operand must be a value.
Expr plus(Expr x, ExprOrScalar y);
Expr minus(ExprOrScalar x, ExprOrScalar y);
Expr times(Expr x, ExprOrScalar y);
Expr over(ExprOrScalar x, ExprOrScalar y);

}  // namespace copse::python
