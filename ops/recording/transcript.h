#pragma once

// While a cell is exported, the public ops that it calls are written down with their arguments.
// Those that record just a primitive of their own name are not, since the node says it all.

#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include <copse/ops/losses.h>
#include <copse/parameter.h>

#include "runtime/ir/ids.h"

namespace copse::detail {

/// An argument of a public op. A dtype or a reduction is its name.
using OpArgument = std::variant<std::monostate, Expr, std::vector<Expr>, Scalar, std::vector<Index>,
                                std::string, Parameter>;

inline constexpr std::array kReductionNames{"none", "mean", "sum"};

inline OpArgument to_argument(Expr x) { return x; }
inline OpArgument to_argument(const Parameter& parameter) { return parameter; }
inline OpArgument to_argument(std::span<const Expr> list) {
  return std::vector(list.begin(), list.end());
}
inline OpArgument to_argument(const IndexList& list) {
  return std::vector(list.values().begin(), list.values().end());
}
inline OpArgument to_argument(const Shape& shape) { return to_argument(IndexList(shape)); }
inline OpArgument to_argument(DType dtype) { return to_string(dtype); }
inline OpArgument to_argument(Reduction reduction) {
  return std::string(kReductionNames.at(static_cast<std::size_t>(reduction)));
}
template <std::convertible_to<Scalar> Number>
OpArgument to_argument(Number number) {
  return Scalar(number);
}
template <class... Kinds>
OpArgument to_argument(const std::variant<Kinds...>& either) {
  return std::visit([](const auto& value) { return to_argument(value); }, either);
}
template <class Value>
OpArgument to_argument(const std::optional<Value>& maybe) {
  return maybe ? to_argument(*maybe) : OpArgument();
}

struct Transcript {
  struct Call {
    const char* op;
    std::vector<OpArgument> arguments;
    NodeId first, end;  ///< The nodes that it recorded.
    bool no_grad;
  };

  /// Returns false, and does nothing, within another call.
  template <class... Arguments>
  [[gnu::cold]] bool begin(const char* op, const std::tuple<Arguments...>& arguments, NodeId first,
                           bool no_grad) {
    if (is_in_call) return false;
    const auto convert = [](const auto&... each) { return std::vector{to_argument(each)...}; };
    calls.push_back({op, std::apply(convert, arguments), first, first, no_grad});
    return is_in_call = true;
  }
  void end(NodeId node) {
    calls.back().end = node;
    is_in_call = false;
  }

  std::vector<Call> calls;
  bool is_in_call = false;
};

}  // namespace copse::detail
