#include "tests/ops/op_case.h"

#include <cstdlib>
#include <fstream>

#include <nlohmann/json.hpp>

#include "ops/recording/rows.h"

namespace copse {
namespace {

using Json = nlohmann::json;

Tensor reals(const Shape& shape, const Json& values) {
  std::vector<double> elements;
  for (const Json& x : values) {
    elements.push_back(x.is_string() ? std::stod(x.get<std::string>()) : x.get<double>());
  }
  return {shape, elements};
}

Tensor decode(const Json& tensor, DType dtype) {
  const Shape shape(tensor[1].get<std::vector<Index>>());
  if (dtype == DType::int64) return {shape, tensor[2].get<std::vector<Index>>()};
  return reals(shape, tensor[2]).to(dtype);
}

OpCase::Sample read_sample(const Json& json, DType precision) {
  OpCase::Sample sample;
  for (const Json& input : json["inputs"]) {
    sample.learns.push_back(input[0] == "real");
    const bool follows = sample.learns.back() || input[0] == "constant";
    sample.inputs.push_back(decode(input, follows ? precision : dtype_named(input[0])));
  }
  for (const auto& [name, value] : json["arguments"].items()) {
    if (value.is_array()) sample.lists[name] = value.get<std::vector<Index>>();
    if (value.is_string()) sample.words[name] = value;
    if (value.is_boolean()) sample.numbers.emplace(name, value.get<bool>());
    if (value.is_number_integer()) sample.numbers.emplace(name, value.get<Index>());
    if (value.is_number_float()) sample.numbers.emplace(name, value.get<double>());
  }
  return sample;
}

OpCase::Expected read_expected(const Json& json, const OpCase& op) {
  const Json& result = json["result"];
  const DType dtype =
      dtype_named(op.precision == DType::float32 ? json["dtype in float32"] : result[0]);
  OpCase::Expected expected{dtype, decode(result, is_floating(dtype) ? DType::float64 : dtype)};
  expected.upstream = reals(expected.result.shape(), json["upstream"]);
  const auto add_gradient = [&](const Shape& shape) {
    expected.gradients.push_back(reals(shape, json["gradients"].at(expected.gradients.size())));
  };
  const OpCase::Sample& first = op.samples.front();
  for (std::size_t i = 0; i < first.inputs.size(); ++i) {
    if (first.learns[i]) add_gradient(first.inputs[i].shape());
  }
  for (const Parameter& parameter : op.parameters) add_gradient(parameter.shape());
  return expected;
}

}  // namespace

DType dtype_named(const std::string& name) {
  for (const DType dtype :
       {DType::float32, DType::float64, DType::int64, DType::boolean, DType::float16}) {
    if (to_string(dtype) == name) return dtype;
  }
  throw std::runtime_error("there is no dtype " + name);
}

Expr presented(Expr input, std::size_t position, int way) {
  if (way == 0 || input.shape().rank() == 0) return input;
  const auto batching = static_cast<detail::Batching>((way + (way > 3 ? position : 0)) % 3);
  return detail::rearrange({input, "test"}, input.shape(), batching);
}

std::vector<OpCase> read_op_cases(DType precision) {
  std::vector<OpCase> cases;
  const char* moved = std::getenv("COPSE_OP_CASES");  // For tests that run on another machine.
  std::ifstream file(moved != nullptr ? moved : COPSE_SOURCE_DIR "/tests/ops/fixtures/cases.jsonl");
  file.exceptions(std::ios::badbit);
  for (std::string line; std::getline(file, line);) {
    const Json json = Json::parse(line);
    OpCase op{.op = json["op"], .precision = precision, .smooth = json["smooth"]};
    op.label = op.op + " in " + to_string(precision) + ", line " + std::to_string(cases.size() + 1);
    for (const Json& sample : json["samples"]) op.samples.push_back(read_sample(sample, precision));
    for (const Json& value : json.value("parameters", Json::array())) {
      op.parameters.emplace_back(op.parameters.empty() ? "weight" : "bias",
                                 decode(value, DType::float32));
    }
    if (json.contains("expected")) op.expected = read_expected(json["expected"], op);
    cases.push_back(std::move(op));
  }
  if (cases.empty()) throw std::runtime_error("found no cases");
  return cases;
}

}  // namespace copse
