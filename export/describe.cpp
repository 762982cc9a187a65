#include <cmath>

#include "export/op_table.h"
#include "export/program.h"
#include "ops/recording/cell_tracer.h"
#include "runtime/support/access.h"
#include "runtime/tensors/elements.h"

namespace copse::detail {
namespace {

/// The number in the data of a node.
Scalar number_of(const Tape& tape, NodeId node) {
  const std::array pattern{tape.nodes.data(node, 0), tape.nodes.data(node, 1)};
  const DType dtype = dtype_of(tape.nodes[node].type);
  if (dtype == DType::int64) return number_in<Index>(pattern.data());
  if (dtype == DType::float64) return number_in<double>(pattern.data());
  return number_in<float>(pattern.data());
}

/// The call that recorded a node which is in none of the transcript's.
Transcript::Call call_behind(Recorder& recorder, NodeId node) {
  const Tape& tape = recorder.tape();
  const Signature& signature = tape.signature_of(node);
  const Op op = signature.op;
  std::vector<Expr> operands;
  for (const NodeId operand : tape.nodes.operands(node)) {
    operands.push_back(recorder.handle(operand));
  }
  const auto weight = [&](ParameterId id) -> OpArgument {
    if (id == kNone) return {};
    return Access::make<Parameter>(tape.parameters[id].state);
  };
  const auto call = [&](std::vector<OpArgument> arguments, std::uint32_t nodes = 1) {
    return Transcript::Call{name_of(op, signature.attributes), std::move(arguments), node,
                            node + nodes, signature.attributes.flow == Flow::never};
  };

  if (op == Op::parameter) return call({weight(signature.parameter)});
  if (op == Op::lookup) return call({weight(signature.parameter), Scalar(tape.nodes.data(node))});
  if (op == Op::linear) {
    return call({operands[0], weight(signature.parameter), weight(signature.bias)});
  }
  if (op == Op::cross_entropy) return call({operands[0], Scalar(tape.nodes.data(node))});
  if (op == Op::cat) return call({operands, Scalar(0)});
  if (info(op).form == Form::list) return call({operands});
  if (op == Op::full) {
    const TensorType type = tape.type_of(node);
    return call({to_argument(type.shape), number_of(tape, node), to_argument(type.dtype)});
  }
  if (op == Op::slice && signature.attributes.name != nullptr) {
    // The parts of one `split` follow each other, and share their operand's place on the tape.
    std::uint32_t parts = 1;
    while (node + parts < tape.nodes.end_id() &&
           tape.nodes[node + parts].first_argument == tape.nodes[node].first_argument) {
      ++parts;
    }
    return call({operands[0], Scalar(parts)}, parts);
  }
  if (op == Op::slice) {
    const Index start = signature.offset, end = start + tape.floats_of(node);
    return call({operands[0], Scalar(0), Scalar(start), Scalar(end), Scalar(1)});
  }
  if (op == Op::subtract_from_number) return call({number_of(tape, node), operands[0]});
  if (has_trait(op, kNumber)) return call({operands[0], number_of(tape, node)});
  if (kernel_kind(op) == KernelKind::map) return call({operands.begin(), operands.end()});
  throw Error(fmt::format("its function uses {}, which a file cannot describe",
                          op == Op::input ? "a constant" : "a custom op or a hook"));
}

/// All the calls that made a tape's nodes from `first` on, in order.
std::vector<Transcript::Call> list_calls(Recorder& recorder, Transcript& transcript, NodeId first) {
  std::erase_if(transcript.calls, [](const auto& call) { return call.first == call.end; });
  std::vector<Transcript::Call> calls;
  auto written = transcript.calls.begin();
  for (NodeId node = first; node < recorder.tape().nodes.end_id(); node = calls.back().end) {
    const bool is_written = written != transcript.calls.end() && written->first == node;
    calls.push_back(is_written ? std::move(*written++) : call_behind(recorder, node));
  }
  return calls;
}

/// Writes calls as JSON, in which a value is its number among the inputs and all results so far.
class ProgramWriter {
 public:
  ProgramWriter(Recorder& recorder, std::span<const Expr> inputs, ParameterSet& weights)
      : recorder_(recorder), weights_(weights) {
    for (const Expr input : inputs) numbers_[Recorder::node_of(input)] = value_count_++;
  }

  Json write(const Transcript::Call& call) {
    Json json{{"op", call.op}, {"arguments", Json::array()}};
    for (const OpArgument& argument : call.arguments) {
      json["arguments"].push_back(
          std::visit([&](const auto& each) { return write(each); }, argument));
    }
    if (call.no_grad) json["no_grad"] = true;
    number_results(call);
    return json;
  }

  std::size_t number_of(Expr x) const {
    const auto found = numbers_.find(recorder_.node(x, "export"));
    if (found == numbers_.end()) throw Error("its function uses a value from within an op");
    return found->second;
  }

 private:
  // Recording a call again, as a reader will, shows which of its nodes are its results.
  void number_results(const Transcript::Call& call) {
    const NodeId first = recorder_.tape().nodes.end_id();
    const bool was_off = recorder_.set_no_grad(call.no_grad);
    for (const Expr result : invoke_op({recorder_.graph(), true}, call.op, call.arguments)) {
      const NodeId node = Recorder::node_of(result);
      if (node >= first) numbers_[call.first + (node - first)] = value_count_;
      ++value_count_;
    }
    recorder_.set_no_grad(was_off);
  }

  static Json write(std::monostate /*nothing*/) { return nullptr; }
  static Json write(const std::string& name) { return name; }
  static Json write(const std::vector<Index>& integers) { return integers; }
  static Json write(Scalar number) {
    if (number.dtype() == DType::boolean) return number.integer() != 0;
    if (number.dtype() == DType::int64) return number.integer();
    if (std::isfinite(number.real())) return number.real();
    return {{"real", std::isnan(number.real()) ? "nan" : number.real() > 0 ? "inf" : "-inf"}};
  }
  Json write(Expr x) const { return {{"value", number_of(x)}}; }
  Json write(const std::vector<Expr>& list) const {
    Json numbers = Json::array();
    for (const Expr x : list) numbers.push_back(number_of(x));
    return {{"values", numbers}};
  }
  Json write(const Parameter& parameter) {
    check_utf8(parameter.name(), "its weights", "the name");
    add_once(parameter, weights_);
    return {{"parameter", parameter.name()}};
  }

  Recorder& recorder_;
  ParameterSet& weights_;
  std::map<NodeId, std::size_t> numbers_;
  std::size_t value_count_ = 0;
};

Json describe_trial(const CellToExport& cell, const Extents& extents, ParameterSet& weights) {
  Json json{{"ops", Json::array()}, {"outputs", Json::array()}};
  Transcript transcript;
  trace_on_trial(cell.inputs, extents, [&](std::span<const Expr> inputs) {
    Recorder& recorder = Recorder::of(inputs.front(), "export");
    recorder.set_transcript(&transcript);
    std::vector<Expr> outputs = cell.function(inputs);
    recorder.set_transcript(nullptr);
    ProgramWriter writer(recorder, inputs, weights);
    for (const auto& call : list_calls(recorder, transcript, NodeId(inputs.size()))) {
      json["ops"].push_back(writer.write(call));
    }
    for (const Expr output : outputs) json["outputs"].push_back(writer.number_of(output));
    return outputs;
  });
  return json;
}

/// A cell's description for one choice of its varying extents.
struct Trial {
  Extents extents;
  Json description;
};

/// Tries a cell at every trial size, from the largest down, and then with each extent at 0, 1 and
/// 2. Sizes that it fails at are left out. It throws unless two large ones are left.
std::vector<Trial> run_trials(const CellToExport& cell, ParameterSet& weights) {
  std::vector<Trial> trials;
  std::exception_ptr error;
  const auto attempt = [&](const Extents& extents) {
    try {
      trials.push_back({extents, describe_trial(cell, extents, weights)});
    } catch (const std::exception&) {
      error = std::current_exception();
    }
  };
  std::for_each(kTrialSizes.rbegin(), kTrialSizes.rend(),
                [&](Index size) { attempt(trial_extents(cell.inputs, size)); });
  if (trials.size() < 2) std::rethrow_exception(error);
  const Extents smallest = trials.back().extents;
  for (const auto& [symbol, extent] : smallest) {
    Extents extents = smallest;
    for (extents[symbol] = 0; extents[symbol] <= 2; ++extents[symbol]) attempt(extents);
  }
  return trials;
}

/// Replaces each integer that was one varying extent in both trials by a reference to that extent.
/// Returns false if the arguments differ in any other way.
bool generalise(Json& first, const Json& second, const std::array<Extents, 2>& extents) {
  if (first == second) return true;
  for (const auto& [symbol, extent] : extents[0]) {
    if (!first.is_number_integer() || first != extent || second != extents[1].at(symbol)) continue;
    first = {{"extent", symbol}};
    return true;
  }
  if (!first.is_array() || !second.is_array() || first.size() != second.size()) return false;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (!generalise(first[i], second[i], extents)) return false;
  }
  return true;
}

/// A description for all extents, from two whose extents all differ.
Json generalise(const Trial& first, const Trial& second) {
  Json json = first.description;
  Json& ops = json["ops"];
  const Json& other = second.description;
  if (ops.size() != other["ops"].size() || json["outputs"] != other["outputs"]) {
    throw Error(
        "which ops it records depends on an extent that varies; if it has a loop, export one step");
  }
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (ops[i]["op"] != other["ops"][i]["op"] ||
        !generalise(ops[i]["arguments"], other["ops"][i]["arguments"],
                    {first.extents, second.extents})) {
      throw Error(fmt::format(
          "an argument of its {} is computed from an extent that varies; pass the extent itself, "
          "-1 to reshape, or the number as an input",
          ops[i]["op"].get<std::string>()));
    }
  }
  return json;
}

/// Throws unless a reader of the description would record what the cell did in each trial.
void check_against(const Json& description, std::span<const Trial> trials, ParameterSet& weights) {
  const CellInterpreter reader(std::make_shared<const Json>(description), weights);
  const CellToExport loaded{
      TracedFunction([&](std::span<const Expr> inputs) { return reader.record(inputs, true); }),
      reader.inputs()};
  const auto agrees = [&](const Trial& trial) {
    try {
      return describe_trial(loaded, trial.extents, weights) == trial.description;
    } catch (const Error&) {
      return false;
    }
  };
  for (const Trial& trial : trials) {
    if (agrees(trial)) continue;
    std::string sizes;
    for (const auto& [symbol, extent] : trial.extents) {
      sizes += fmt::format("{}{} is {}", sizes.empty() ? "" : " and ", symbol, extent);
    }
    throw Error(fmt::format(
        "which ops it records depends on an extent that varies: they are others when extent {}",
        sizes));
  }
}

}  // namespace

void add_once(const Parameter& parameter, ParameterSet& weights) {
  const auto found = std::ranges::find(weights, parameter.name(), &Parameter::name);
  if (found == weights.end()) {
    weights.add(parameter);
  } else if (state_of(*found) != state_of(parameter)) {
    throw Error(fmt::format("two different parameters have the name '{}'", parameter.name()));
  }
}

Extents trial_extents(std::span<const CellInputType> types, Index size) {
  constexpr Index kLeastSymbol = -64;
  Extents extents;
  for (const CellInputType& type : types) {
    for (const Index symbol : type.shape) {
      if (symbol < kLeastSymbol) {
        throw Error(fmt::format("extent {} is below {}", symbol, kLeastSymbol));
      }
      if (symbol < 0) extents[symbol] = size + 2 * (-1 - symbol);
    }
  }
  return extents;
}

void trace_on_trial(std::span<const CellInputType> types, const Extents& extents,
                    const CellBody& body) {
  if (types.empty()) throw Error("it needs at least one input");
  std::vector<CellInput> inputs;
  for (auto [shape, dtype] : types) {
    const bool varies = std::ranges::any_of(shape, [](Index extent) { return extent < 0; });
    for (Index& extent : shape) extent = extent < 0 ? extents.at(extent) : extent;
    inputs.push_back({{Shape(shape), dtype},
                      varies ? Batching::ragged : Batching::fixed,
                      dtype == DType::int64});
  }
  const auto recorder = std::make_unique<Recorder>();
  trace_cell(*recorder, body, inputs);
}

// Two trials with different extents show which integers are those extents, and the rest check that.
Json describe_cell(const CellToExport& cell, ParameterSet& weights) {
  const bool varies = !trial_extents(cell.inputs, 0).empty();
  const std::vector<Trial> trials = varies ? run_trials(cell, weights) : std::vector<Trial>();
  Json json = varies ? generalise(trials[0], trials[1]) : describe_trial(cell, {}, weights);
  json["inputs"] = Json::array();
  for (const auto& [shape, dtype] : cell.inputs) {
    json["inputs"].push_back({{"shape", shape}, {"dtype", to_string(dtype)}});
  }
  check_against(json, trials, weights);
  return json;
}

}  // namespace copse::detail
