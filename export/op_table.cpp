#include "export/op_table.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include <copse/error.h>
#include <copse/ops.h>

#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// Thrown for an argument of another kind than an op's form takes.
struct WrongKind {
  std::size_t position;
  const char* expected;
};

/// Converts to whatever type an op's parameter has.
class ArgumentReader {
 public:
  ArgumentReader(std::span<const OpArgument> all, std::size_t position)
      : argument_(all[position]), position_(position) {}

  template <class Type>
  Type read() const {
    if constexpr (std::same_as<Type, Expr>) {
      return get<Expr>("a value");
    } else if constexpr (std::same_as<Type, std::span<const Expr>>) {
      return get<std::vector<Expr>>("a list of values");
    } else if constexpr (std::same_as<Type, Parameter>) {
      return get<Parameter>("a parameter");
    } else if constexpr (std::same_as<Type, IndexList> || std::same_as<Type, Shape>) {
      return Type(std::span<const Index>(get<std::vector<Index>>("a list of integers")));
    } else if constexpr (std::same_as<Type, DType>) {
      return dtype_named(get<std::string>("a dtype"));
    } else if constexpr (std::same_as<Type, Reduction>) {
      const auto found = std::ranges::find(kReductionNames, get<std::string>("a reduction"));
      if (found == kReductionNames.end()) throw WrongKind{position_, "none, mean or sum"};
      return static_cast<Reduction>(found - kReductionNames.begin());
    } else if constexpr (std::same_as<Type, ExprOrScalar>) {
      if (const auto* x = std::get_if<Expr>(&argument_)) return *x;
      return get<Scalar>("a value or a number");
    } else if constexpr (std::same_as<Type, Scalar>) {
      return get<Scalar>("a number");
    } else if constexpr (std::same_as<Type, double>) {
      return get<Scalar>("a number").real();
    } else if constexpr (std::integral<Type>) {
      const char* expected = std::same_as<Type, bool> ? "true or false" : "an integer in range";
      const auto& number = get<Scalar>(expected);
      const auto value = static_cast<Type>(number.integer());
      if (number.dtype() != Scalar(value).dtype() || Index{value} != number.integer()) {
        throw WrongKind{position_, expected};
      }
      return value;
    } else {  // It is optional.
      if (std::holds_alternative<std::monostate>(argument_)) return std::nullopt;
      return read<typename Type::value_type>();
    }
  }

 private:
  template <class Kind>
  const Kind& get(const char* expected) const {
    const Kind* value = std::get_if<Kind>(&argument_);
    if (value == nullptr) throw WrongKind{position_, expected};
    return *value;
  }

  const OpArgument& argument_;
  std::size_t position_;
};

/// One way to call an op.
struct OpForm {
  std::size_t argument_count;
  std::function<std::vector<Expr>(const OpContext&, std::span<const OpArgument>)> invoke;
};
using NamedForm = std::pair<const std::string_view, OpForm>;

/// For `function(context, arguments...)`, which returns a value or a list of them.
template <class... Types, class Function>
NamedForm form_with_context(std::string_view name, Function function) {
  const auto invoke = [function](const OpContext& context, std::span<const OpArgument> all) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      // Braces fix the order in which the arguments are read.
      const std::tuple<const OpContext&, std::decay_t<Types>...> arguments{
          context, ArgumentReader(all, I).read<std::decay_t<Types>>()...};
      return std::vector<Expr>{std::apply(function, arguments)};
    }
    (std::index_sequence_for<Types...>());
  };
  return {name, {sizeof...(Types), invoke}};
}

/// The types choose among a function's overloads.
template <class... Types>
struct Takes {
  static NamedForm form(std::string_view name, Expr (*function)(Types...)) {
    return form_with_context<Types...>(
        name, [function](const OpContext& /*context*/, const auto&... each) {
          return function(each...);
        });
  }
};

std::vector<Expr> split_into(const OpContext& /*context*/, Expr x, Index count) {
  constexpr Index kMostParts = 1U << 16U;
  if (count < 1 || count > kMostParts) fail("split", "cannot make {} parts", count);
  std::vector<Expr> parts(count);
  split(x, parts);
  return parts;
}

const std::multimap<std::string_view, OpForm>& op_forms() {
  using E = Expr;
  using Either = ExprOrScalar;
  using Maybe = std::optional<Expr>;
  using List = std::span<const Expr>;
  using Dims = const IndexList&;
  using C = const OpContext&;
  using P = const Parameter&;
  static const std::multimap<std::string_view, OpForm> forms{
      Takes<E>::form("neg", neg),
      Takes<E>::form("abs", abs),
      Takes<E>::form("sqrt", sqrt),
      Takes<E>::form("rsqrt", rsqrt),
      Takes<E>::form("exp", exp),
      Takes<E>::form("log", log),
      Takes<E>::form("log1p", log1p),
      Takes<E>::form("sin", sin),
      Takes<E>::form("cos", cos),
      Takes<E>::form("tan", tan),
      Takes<E>::form("atan", atan),
      Takes<E>::form("tanh", tanh),
      Takes<E>::form("sigmoid", sigmoid),
      Takes<E>::form("relu", relu),
      Takes<E>::form("gelu", gelu),
      Takes<E>::form("silu", silu),
      Takes<E>::form("hardswish", hardswish),
      Takes<E>::form("logical_not", logical_not),
      Takes<E>::form("detach", detach),
      Takes<E>::form("t", t),
      Takes<E>::form("squared_frobenius", squared_frobenius),
      Takes<E>::form("inv", inv),
      Takes<E>::form("logdet", logdet),
      Takes<E>::form("cholesky", cholesky),
      Takes<E, E>::form("add", add),
      Takes<E, E>::form("sub", sub),
      Takes<E, E>::form("mul", mul),
      Takes<E, E>::form("div", div),
      Takes<E, E>::form("logical_and", logical_and),
      Takes<E, E>::form("logical_or", logical_or),
      Takes<E, E>::form("assign", assign),
      Takes<E, E>::form("expand_as", expand_as),
      Takes<E, E>::form("matmul", matmul),
      Takes<E, E>::form("mm", mm),
      Takes<E, E>::form("bmm", bmm),
      Takes<E, E>::form("dot", dot),
      Takes<E, E>::form("outer", outer),
      Takes<E, E>::form("soft_nll_loss", soft_nll_loss),
      Takes<E, Scalar>::form("add", add),
      Takes<E, Scalar>::form("sub", sub),
      Takes<E, Scalar>::form("mul", mul),
      Takes<E, Scalar>::form("div", div),
      Takes<Scalar, E>::form("sub", sub),
      Takes<Scalar, E>::form("div", div),
      Takes<E, Either>::form("pow", pow),
      Takes<E, Either>::form("minimum", minimum),
      Takes<E, Either>::form("maximum", maximum),
      Takes<E, Either>::form("eq", eq),
      Takes<E, Either>::form("ne", ne),
      Takes<E, Either>::form("lt", lt),
      Takes<E, Either>::form("le", le),
      Takes<E, Either>::form("gt", gt),
      Takes<E, Either>::form("ge", ge),
      Takes<E, double>::form("leaky_relu", leaky_relu),
      Takes<E, double>::form("elu", elu),
      Takes<E, double>::form("pinv", pinv),
      Takes<E, double, double>::form("softplus", softplus),
      Takes<E, Either, Either>::form("clamp", clamp),
      Takes<E, Either, Either>::form("where", where),
      Takes<E, DType>::form("to", to),
      Takes<E, Dims, bool>::form("sum", sum),
      Takes<E, Dims, bool>::form("mean", mean),
      Takes<E, Dims, bool>::form("norm", norm),
      Takes<E, Dims, bool>::form("logsumexp", logsumexp),
      Takes<E, Dims, bool>::form("max", max),
      Takes<E, Dims, bool>::form("min", min),
      Takes<E, Dims, double, bool>::form("var", var),
      Takes<E, std::optional<int>, bool>::form("argmax", argmax),
      Takes<E, std::optional<int>, bool>::form("argmin", argmin),
      Takes<E, int>::form("softmax", softmax),
      Takes<E, int>::form("log_softmax", log_softmax),
      Takes<E, int>::form("flatten_last", flatten_last),
      Takes<E, int>::form("squeeze", squeeze),
      Takes<E, int>::form("unsqueeze", unsqueeze),
      Takes<E, E, int>::form("euclidean_distance", euclidean_distance),
      Takes<E, E, int>::form("cross", cross),
      Takes<E, E, int, double>::form("cosine_similarity", cosine_similarity),
      Takes<E, Dims, double>::form("standardize", standardize),
      Takes<E, const Shape&, Maybe, Maybe, double>::form("layer_norm", layer_norm),
      Takes<List>::form("sum", sum),
      Takes<List>::form("mean", mean),
      Takes<List>::form("max", max),
      Takes<List, int>::form("cat", cat),
      Takes<List, int>::form("stack", stack),
      Takes<E, Dims>::form("reshape", reshape),
      Takes<E, Dims>::form("permute", permute),
      Takes<E, Dims>::form("expand", expand),
      Takes<E, int, int>::form("flatten", flatten),
      Takes<E, int, int>::form("transpose", transpose),
      Takes<E, int, Index>::form("select", select),
      Takes<E, int, Index, Index, Index>::form("slice", slice),
      Takes<E, int, E>::form("index_select", index_select),
      Takes<E, int, E>::form("gather", gather),
      Takes<E, int, E, Index>::form("segment_sum", segment_sum),
      Takes<E, int, E, Index>::form("segment_mean", segment_mean),
      Takes<E, int, E, Index>::form("scatter_sum", scatter_sum),
      Takes<E, int, E, E>::form("index_add", index_add),
      Takes<E, int, E, Scalar>::form("index_fill", index_fill),
      Takes<E, E, Scalar>::form("masked_fill", masked_fill),
      Takes<E, Index>::form("diag", diag),
      Takes<E, Index>::form("cross_entropy", cross_entropy),
      Takes<E, Index>::form("nll_loss", nll_loss),
      Takes<E, E, bool>::form("cholesky_solve", cholesky_solve),
      Takes<E, E, Maybe, Reduction, Index>::form("cross_entropy", cross_entropy),
      Takes<E, E, Maybe, Reduction, Index>::form("nll_loss", nll_loss),
      Takes<E, E, Reduction, bool>::form("kl_div", kl_div),
      Takes<E, E, Reduction>::form("mse_loss", mse_loss),
      Takes<E, E, Reduction>::form("l1_loss", l1_loss),
      Takes<E, E, Reduction, double>::form("smooth_l1_loss", smooth_l1_loss),
      Takes<E, E, Maybe, Reduction>::form("binary_cross_entropy_with_logits",
                                          binary_cross_entropy_with_logits),
      Takes<E, List, List, std::optional<double>>::form("attention", attention),

      form_with_context<P>("parameter", [](C c, P weight) { return c.graph.parameter(weight); }),
      form_with_context<P, Index>(
          "lookup", [](C c, P table, Index row) { return c.graph.lookup(table, row); }),
      form_with_context<P, E>("lookup",
                              [](C c, P table, E rows) { return c.graph.lookup(table, rows); }),
      form_with_context<Shape, Scalar, DType>(
          "full", [](C c, const Shape& shape, Scalar value,
                     DType dtype) { return c.graph.full(shape, value, dtype); }),
      form_with_context<E, P, std::optional<Parameter>>(
          "linear",
          [](C, E x, P weight, const std::optional<Parameter>& bias) {
            return bias ? linear(x, weight, *bias) : linear(x, weight);
          }),
      form_with_context<E, double>(
          "dropout", [](C c, E x, double rate) { return dropout(x, rate, c.training); }),
      form_with_context<E, Index>("split", split_into),
      form_with_context<List>("softmax", [](C, List terms) { return softmax(terms); }),
      form_with_context<E, Index, int>("topk",
                                       [](C, E x, Index k, int dim) {
                                         const auto [values, indices] = topk(x, k, dim);
                                         return std::vector{values, indices};
                                       }),
      form_with_context<E, int, E, Index>(
          "segment_max",
          [](C, E x, int dim, E index, Index size) { return segment_max(x, dim, index, size); }),
      form_with_context<E, int, E, Index>("segment_softmax",
                                          [](C, E x, int dim, E index, Index size) {
                                            return segment_softmax(x, dim, index, size);
                                          }),
      form_with_context<E, Index>("one_hot",
                                  [](C, E x, Index classes) { return one_hot(x, classes); }),
      form_with_context<E, E, Shape>("to_dense",
                                     [](C, E indices, E values, const Shape& shape) {
                                       return to_dense({indices, values, shape});
                                     }),
      form_with_context<E, E, E, Index, Maybe, bool, std::optional<double>, double>(
          "scaled_dot_product_attention",
          [](C c, E queries, E keys, E values, Index heads, Maybe mask, bool causal,
             std::optional<double> scale, double rate) {
            return scaled_dot_product_attention(
                queries, keys, values, {heads, mask, causal, scale, c.training ? rate : 0});
          }),
  };
  return forms;
}

}  // namespace

std::vector<Expr> invoke_op(const OpContext& context, std::string_view op,
                            std::span<const OpArgument> arguments) {
  const auto [first, last] = op_forms().equal_range(op);
  if (first == last) throw Error(fmt::format("there is no op {} in this release", quote(op)));
  std::optional<WrongKind> closest;
  for (auto each = first; each != last; ++each) {
    if (each->second.argument_count != arguments.size()) continue;
    try {
      return each->second.invoke(context, arguments);
    } catch (const WrongKind& wrong) {
      if (!closest || wrong.position > closest->position) closest = wrong;
    }
  }
  if (!closest) fail(op, "does not take {} arguments", arguments.size());
  fail(op, "argument {} must be {}", closest->position, closest->expected);
}

DType dtype_named(std::string_view name) {
  using enum DType;
  for (const DType dtype : {float32, float64, int64, boolean, float16, bfloat16}) {
    if (to_string(dtype) == name) return dtype;
  }
  throw Error(fmt::format("there is no dtype {}", quote(name)));
}

}  // namespace copse::detail
