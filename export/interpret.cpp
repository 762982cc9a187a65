#include <limits>

#include <fmt/ranges.h>

#include <copse/error.h>
#include <copse/ops/autograd.h>

#include "export/op_table.h"
#include "export/program.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

void expect(bool holds, std::string_view what) {
  if (!holds) throw Error(fmt::format("its description is damaged: expected {}", what));
}

const Json& array_at(const Json& object, const char* key) {
  expect(object.contains(key) && object[key].is_array(), fmt::format("an array '{}'", key));
  return object[key];
}

const std::string& string_at(const Json& object, const char* key) {
  expect(object.contains(key) && object[key].is_string(), fmt::format("a string '{}'", key));
  return object[key].get_ref<const std::string&>();
}

Index plain_integer(const Json& json) {
  expect(json.is_number_integer() && (!json.is_number_unsigned() || json.get<Index>() >= 0),
         "an integer");
  return json.get<Index>();
}

/// One recording of a cell.
class Recording {
 public:
  Recording(const ParameterSet& weights, std::span<const Expr> inputs)
      : weights_(weights), values_(inputs.begin(), inputs.end()) {}

  /// Checks the inputs, and learns the varying extents from them.
  void bind(std::span<const CellInputType> types) {
    if (values_.size() != types.size()) {
      throw Error(fmt::format("takes {} inputs, but got {}", types.size(), values_.size()));
    }
    for (std::size_t i = 0; i < types.size(); ++i) {
      const Shape shape = values_[i].shape();
      const auto fits = [&](Index wanted, Index extent) {
        return extent ==
               (wanted >= 0 ? wanted : extents_.try_emplace(wanted, extent).first->second);
      };
      if (values_[i].dtype() == types[i].dtype &&
          std::ranges::equal(types[i].shape, shape.extents(), fits)) {
        continue;
      }
      throw Error(fmt::format("input {} must be [{}] {}, but is {} {}", i,
                              fmt::join(types[i].shape, ", "), types[i].dtype, shape,
                              values_[i].dtype()));
    }
  }

  void record(const Json& call, bool training) {
    const std::string& op = string_at(call, "op");
    std::vector<OpArgument> arguments;
    for (const Json& each : array_at(call, "arguments")) arguments.push_back(argument(each));
    Graph& graph = values_.front().graph();
    std::optional<NoGrad> no_grad;
    if (call.contains("no_grad")) {
      expect(call["no_grad"].is_boolean(), "true or false for 'no_grad'");
    }
    if (call.value("no_grad", false)) no_grad.emplace(graph);
    for (const Expr result : invoke_op({graph, training}, op, arguments)) values_.push_back(result);
  }

  std::vector<Expr> values(const Json& numbers) const {
    std::vector<Expr> list;
    for (const Json& number : numbers) list.push_back(value(number));
    return list;
  }

 private:
  Expr value(const Json& json) const {
    const Index number = plain_integer(json);
    expect(number >= 0 && number < std::ssize(values_), "the number of an earlier value");
    return values_[number];
  }

  Index integer(const Json& json) const {
    if (!json.contains("extent")) return plain_integer(json);
    const auto found = extents_.find(plain_integer(json["extent"]));
    expect(found != extents_.end(), "an extent that an input has");
    return found->second;
  }

  OpArgument argument(const Json& json) const {
    if (json.is_null()) return {};
    if (json.is_boolean()) return Scalar(json.get<bool>());
    if (json.is_number_float()) return Scalar(json.get<double>());
    if (json.is_string()) return json.get<std::string>();
    if (json.is_array()) {
      std::vector<Index> integers;
      for (const Json& each : json) integers.push_back(integer(each));
      return integers;
    }
    if (json.contains("value")) return value(json["value"]);
    if (json.contains("values")) return values(array_at(json, "values"));
    if (json.contains("parameter")) return weights_[string_at(json, "parameter")];
    if (!json.contains("real")) return Scalar(integer(json));
    using Limits = std::numeric_limits<double>;
    const std::string& name = string_at(json, "real");
    if (name == "nan") return Scalar(Limits::quiet_NaN());
    expect(name == "inf" || name == "-inf", "inf, -inf or nan");
    return Scalar(name == "inf" ? Limits::infinity() : -Limits::infinity());
  }

  const ParameterSet& weights_;
  std::vector<Expr> values_;
  Extents extents_;
};

}  // namespace

CellInterpreter::CellInterpreter(std::shared_ptr<const Json> description, ParameterSet weights)
    : description_(std::move(description)), weights_(std::move(weights)) {
  for (const Json& input : array_at(*description_, "inputs")) {
    CellInputType& type = inputs_.emplace_back();
    for (const Json& extent : array_at(input, "shape")) type.shape.push_back(plain_integer(extent));
    type.dtype = dtype_named(string_at(input, "dtype"));
  }
  output_count_ = array_at(*description_, "outputs").size();
  std::optional<Error> first_error;
  for (const Index size : kTrialSizes) {
    try {
      trace_on_trial(inputs_, trial_extents(inputs_, size),
                     [&](std::span<const Expr> inputs) { return record(inputs, true); });
      return;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  throw Error(*first_error);
}

std::vector<Expr> CellInterpreter::record(std::span<const Expr> inputs, bool training) const {
  Recording recording(weights_, inputs);
  recording.bind(inputs_);
  for (const Json& call : array_at(*description_, "ops")) recording.record(call, training);
  return recording.values(array_at(*description_, "outputs"));
}

}  // namespace copse::detail
