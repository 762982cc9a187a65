#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <copse/expr.h>

namespace copse {

namespace detail {
class CellCache;
[[noreturn]] void reject_count(const char* what, std::size_t given, std::size_t expected);
}  // namespace detail

/// A `Traced` whose numbers of inputs and outputs are known only at run time. Each must be at
/// least 1. Copies share their traces.
class TracedFunction {
 public:
  explicit TracedFunction(std::function<std::vector<Expr>(std::span<const Expr>)> function);

  std::vector<Expr> operator()(std::span<const Expr> inputs) const {
    const std::span<const Expr> outputs = call(inputs);
    return {outputs.begin(), outputs.end()};
  }
  std::vector<Expr> operator()(std::initializer_list<Expr> inputs) const {
    return (*this)(std::span(inputs.begin(), inputs.size()));
  }
  /// The same with no allocation. The result is valid until the graph is next used.
  std::span<const Expr> call(std::span<const Expr> inputs) const;

 private:
  std::shared_ptr<detail::CellCache> cache_;
};

/// A function of `Inputs` expressions that runs once per combination of their types. From then on
/// a call on vectors records one node, and a view of it per output if there are several. A call
/// that involves matrices or lists of indices repeats the ops that were recorded, so that all sizes
/// batch. Values have the same bits as the plain function's. In C++ it pays only for narrow models
/// in large batches; for one sample at a time, plain code is quicker.
///
///     const copse::Traced<2> join{[&](Expr l, Expr r) { return tanh(layer(l * r)); }};
///     const Expr parent = join(left, right);
///
/// The function returns an `Expr`, or a `std::array` of `Outputs` of them. It may use parameters,
/// whose changes are seen, and dropout, which draws anew in each call. Pass a word's id or a label
/// as a `Graph::index`. Any other choice that it makes is fixed by the first call. It must not read
/// a value, copy in a constant, watch a gradient or use an `Expr` from outside; each of these
/// throws. Its outputs must have one dtype. The handles that it sees go stale when it returns, and
/// must not outlive the cell. Threads may share a cell, and may then run its function at once.
///
/// A call on vectors is one op: if any of its outputs cannot be computed, as with a bad index, none
/// can.
template <std::size_t Inputs, std::size_t Outputs = 1>
class Traced {
  static_assert(Inputs > 0 && Outputs > 0);

 public:
  template <class Function>
  requires(!std::same_as<Function, Traced>) explicit Traced(Function function)
      : function_([function = std::move(function)](std::span<const Expr> inputs) {
          if (inputs.size() != Inputs) detail::reject_count("inputs", inputs.size(), Inputs);
          std::array<Expr, Inputs> arguments;
          std::ranges::copy(inputs, arguments.begin());
          const std::array<Expr, Outputs> results{std::apply(function, arguments)};
          return std::vector(results.begin(), results.end());
        }) {}
  /// It shares the function's traces. A call throws if that has another number of outputs.
  explicit Traced(TracedFunction function) : function_(std::move(function)) {}

  template <std::same_as<Expr>... Arguments>
  auto operator()(Arguments... arguments) const {
    static_assert(sizeof...(Arguments) == Inputs);
    const std::span<const Expr> results = function_.call(std::array{arguments...});
    if (results.size() != Outputs) detail::reject_count("outputs", results.size(), Outputs);
    if constexpr (Outputs == 1) {
      return results.front();
    } else {
      std::array<Expr, Outputs> outputs;
      std::copy_n(results.begin(), Outputs, outputs.begin());
      return outputs;
    }
  }

  const TracedFunction& function() const { return function_; }

 private:
  TracedFunction function_;
};

}  // namespace copse
