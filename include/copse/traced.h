#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <copse/expr.h>

namespace copse {

namespace detail {

class CellCache;
using CellBody = std::function<void(std::span<const Expr> inputs, std::span<Expr> outputs)>;

std::shared_ptr<CellCache> make_cell_cache(CellBody body);
void record_call(const std::shared_ptr<CellCache>& cell, std::span<const Expr> inputs,
                 std::span<Expr> outputs);

}  // namespace detail

/// A function of `Inputs` expressions that runs once per combination of their types. From then on
/// a call on vectors records one node, and a view of it per output if there are several. A call
/// that involves matrices or indices repeats the ops that were recorded, so that all sizes batch.
/// Values have the same bits as the plain function's. It pays only for narrow models in large
/// batches; for one sample at a time, plain code is quicker.
///
///     const copse::Traced<2> join{[&](Expr l, Expr r) { return tanh(layer(l * r)); }};
///     const Expr parent = join(left, right);
///
/// The function returns an `Expr`, or a `std::array` of `Outputs` of them. It may use parameters,
/// whose changes are seen. Any other choice that it makes is fixed by the first call. It must not
/// read a value, draw random numbers, copy in a constant, watch a gradient or use an `Expr`
/// from outside; each of these throws. Its outputs must have one dtype. The handles that it sees go
/// stale when it returns, and must not outlive the cell. Threads may share a cell.
///
/// A call on vectors is one op: if any of its outputs cannot be computed, as with a bad index, none
/// can.
template <std::size_t Inputs, std::size_t Outputs = 1>
class Traced {
  static_assert(Inputs > 0 && Outputs > 0);

 public:
  template <class Function>
  requires(!std::same_as<Function, Traced>) explicit Traced(Function function)
      : cell_(detail::make_cell_cache([function = std::move(function)](std::span<const Expr> inputs,
                                                                       std::span<Expr> outputs) {
          std::array<Expr, Inputs> arguments;
          for (std::size_t i = 0; i < Inputs; ++i) arguments[i] = inputs[i];
          const std::array<Expr, Outputs> results{std::apply(function, arguments)};
          for (std::size_t i = 0; i < Outputs; ++i) outputs[i] = results[i];
        })) {}

  template <std::same_as<Expr>... Arguments>
  auto operator()(Arguments... arguments) const {
    static_assert(sizeof...(Arguments) == Inputs);
    std::array<Expr, Outputs> outputs;
    detail::record_call(cell_, std::array{arguments...}, outputs);
    if constexpr (Outputs == 1) {
      return outputs.front();
    } else {
      return outputs;
    }
  }

 private:
  std::shared_ptr<detail::CellCache> cell_;
};

}  // namespace copse
