#include "ops/recording/cell_replay.h"

#include "ops/recording/record.h"

namespace copse::detail {
namespace {

/// Finds a signature by all that it holds, so that cells traced for other shapes share it.
Interned intern_replayed(Recorder& recorder, const Signature& signature,
                         std::span<const TypeId> operands) {
  const Attributes& attributes = signature.attributes;
  const auto dims = attributes.dims.words();
  Words words(dims.begin(), dims.end());
  words.insert(words.end(),
               {signature.parameter.index(), signature.bias.index(), signature.offset,
                pack_orders(attributes.orders), static_cast<std::uint32_t>(attributes.flow),
                static_cast<std::uint32_t>(attributes.operand_dtype),
                (signature.ragged ? 1U : 0U) | (signature.host_known ? 2U : 0U)});
  append_address(attributes.name, words);
  append_address(attributes.custom, words);
  if (!takes_any_number(signature.op)) {
    for (const TypeId type : operands) words.push_back(signature.ragged ? 0 : type.index());
  }
  const WordListId rest = recorder.intern({words.data(), words.size()});
  return recorder.intern({signature.op, KeyScheme::replayed, signature.type, rest},
                         [&] { return signature; });
}

}  // namespace

void prepare_replay(Recorder& recorder, Signature& call) {
  IdVector<CellOpId, TypeId> types;
  std::vector<TypeId> operands;
  for (const CellOp& op : call.cell->ops) {
    Signature signature = op.signature;
    const auto [type, extent] =
        recorder.intern(op.shape, dtype_of(signature.type), batching_of(signature.type));
    types.push_back(signature.type = type);
    if (signature.op == Op::input) continue;
    for (ParameterId* id : {&signature.parameter, &signature.bias}) {
      if (*id != kNone) *id = call.cell_parameters[*id];
    }
    operands.clear();
    for (const CellOpId operand : op.operands) operands.push_back(types[operand]);
    call.replayed.emplace_back(intern_replayed(recorder, signature, operands), extent);
  }
}

void replay(Recorder& recorder, const Signature& call, std::span<const NodeId> inputs,
            std::span<const std::uint32_t> data, std::span<Expr> outputs) {
  const Cell& cell = *call.cell;
  IndexedBy<CellOpId, boost::container::small_vector<NodeId, 64>> nodes;
  for (const std::uint32_t input : cell.used_inputs) nodes.push_back(inputs[input]);
  boost::container::small_vector<NodeId, 8> operands;
  Words words;
  for (const auto& [interned, extent] : call.replayed) {
    const CellOp& op = cell.ops[nodes.end_id()];
    operands.clear();
    for (const CellOpId operand : op.operands) operands.push_back(nodes[operand]);
    nodes.push_back(recorder.tape().nodes.end_id());
    words.clear();
    cell.append_data(
        op, [&](std::uint32_t i) { return data[i]; }, words);
    recorder.append_sized(interned, extent, operands, words);
    if (op.composite == nullptr || recorder.context().composite != nullptr) continue;
    recorder.provenance().begin_call(nodes.back(), op.composite);
    recorder.provenance().end_call(nodes.back() + 1);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = recorder.handle(nodes[cell.outputs[i]]);
  }
}

}  // namespace copse::detail
