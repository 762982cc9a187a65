#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include <copse/expr.h>

namespace copse {

namespace detail {
struct Access;
struct CustomRows;
}  // namespace detail

/// Some samples' calls of a custom op, all with the same types. It is valid during the callback.
///
/// Elements are row-major. `T` must be `double` for float64, `Index` for int64 and `float` for the
/// rest; any other throws, as does a `call` or an `input` out of range.
class OpBatch {
 public:
  /// The number of calls.
  Index size() const;
  const TensorType& input_type(std::size_t input) const;
  const TensorType& result_type() const;

  template <Element T = float>
  std::span<const T> input(Index call, std::size_t input) const {
    return typed<T>(find_input(call, input, kDTypeOf<T>));
  }

 protected:
  enum class Part { result, upstream, out };

  explicit OpBatch(const detail::CustomRows& rows) : rows_(rows) {}

  template <Element T>
  std::span<T> part(Index call, Part which) const {
    return typed<T>(find_part(call, which, kDTypeOf<T>));
  }
  const detail::CustomRows& rows() const { return rows_; }

 private:
  template <Element T>
  static std::span<T> typed(std::span<std::byte> bytes) {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  std::span<std::byte> find_input(Index call, std::size_t input, DType held_as) const;
  std::span<std::byte> find_part(Index call, Part which, DType held_as) const;

  const detail::CustomRows& rows_;
};

class ForwardBatch : public OpBatch {
 public:
  /// To be filled in. It starts as zeros.
  template <Element T = float>
  std::span<T> result(Index call) const {
    return part<T>(call, Part::out);
  }
  /// Ends the evaluation with an `Error` that names the op, the reason and the call's sample.
  [[noreturn]] void refuse(Index call, const std::string& reason) const;

 private:
  friend struct detail::Access;
  explicit ForwardBatch(const detail::CustomRows& rows) : OpBatch(rows) {}
};

class BackwardBatch : public OpBatch {
 public:
  template <Element T = float>
  std::span<const T> result(Index call) const {
    return part<T>(call, Part::result);
  }
  /// The gradient of the result.
  template <Element T = float>
  std::span<const T> upstream(Index call) const {
    return part<T>(call, Part::upstream);
  }
  /// That of the input which is asked for, to be filled in. It starts as zeros.
  template <Element T = float>
  std::span<T> gradient(Index call) const {
    return part<T>(call, Part::out);
  }

 private:
  friend struct detail::Access;
  explicit BackwardBatch(const detail::CustomRows& rows) : OpBatch(rows) {}
};

/// An op of your own, which batches as a product does. Copies are the same op. What varies from
/// call to call, such as a coefficient, is an input.
class CustomOp {
 public:
  /// `forward` and `backward` run on the host, on any thread and on several at once. They must
  /// depend on their batch alone, since identical calls run once and a call may run again. What
  /// they throw reaches whoever asked for the evaluation. They may use oneTBB.
  struct Definition {
    std::string name;
    /// The shape rule. It runs while recording, and throws for inputs that the op cannot take.
    std::function<TensorType(std::span<const TensorType> inputs)> result;
    std::function<void(const ForwardBatch& batch)> forward;
    /// Called for each input that needs a gradient. Without it, needing one throws.
    std::function<void(const BackwardBatch& batch, std::size_t input)> backward;
  };

  /// Throws if any part but `backward` is missing.
  explicit CustomOp(Definition definition);
  // There is no move, so there is no empty state.
  CustomOp(const CustomOp&) = default;
  CustomOp& operator=(const CustomOp&) = default;

  /// Records a call with one or more inputs. The graph keeps the op alive.
  Expr operator()(std::span<const Expr> inputs) const;
  Expr operator()(std::same_as<Expr> auto... inputs) const {
    const std::initializer_list<Expr> list{inputs...};
    return (*this)(std::span(list.begin(), list.size()));
  }

 private:
  std::shared_ptr<const Definition> definition_;
};

}  // namespace copse
