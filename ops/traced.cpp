#include <list>
#include <map>
#include <mutex>

#include <copse/traced.h>

#include "ops/recording/cell_replay.h"
#include "ops/recording/cell_tracer.h"
#include "ops/recording/literals.h"

namespace copse {
namespace detail {

/// The function of a `Traced`, and its cell for each combination of input types seen so far.
class CellCache {
 public:
  explicit CellCache(CellBody body) : body_(std::move(body)) {}

  const CellBody& body() const { return body_; }

  std::shared_ptr<const Cell> cell(std::span<const CellInput> inputs) {
    constexpr std::size_t kMostCells = 1024;
    std::vector<Index> key;
    for (const auto& [type, batching, host_known, is_literal] : inputs) {
      key.insert(key.end(), {static_cast<Index>(type.dtype), static_cast<Index>(batching),
                             (host_known ? 1 : 0) + (is_literal ? 1 : 0), type.shape.rank()});
      key.insert(key.end(), type.shape.extents().begin(), type.shape.extents().end());
    }
    std::unique_lock lock(mutex_);
    if (const auto found = cells_.find(key); found != cells_.end()) return found->second;

    // The user's function may wait for other threads, so it runs without the lock.
    if (idle_.empty()) idle_.emplace_back();
    busy_.splice(busy_.begin(), idle_, idle_.begin());
    const auto give_back = [&, own = busy_.begin()](Recorder* /*recorder*/) {
      lock.lock();
      idle_.splice(idle_.begin(), busy_, own);
    };
    std::unique_ptr<Recorder, decltype(give_back)> recorder(&busy_.front(), give_back);
    lock.unlock();
    auto traced = std::make_shared<const Cell>(trace_cell(*recorder, body_, inputs));
    recorder.reset();

    if (cells_.size() == kMostCells) cells_.clear();
    return cells_.try_emplace(std::move(key), std::move(traced)).first->second;
  }

 private:
  CellBody body_;
  std::mutex mutex_;  // Guards the rest.
  std::list<Recorder> idle_, busy_;
  std::map<std::vector<Index>, std::shared_ptr<const Cell>> cells_;
};

namespace {

/// Later inputs are never taken as literals, so that a call's data stays short.
constexpr std::size_t kMostLiterals = 64;

/// Which of a call's inputs are to be taken as literals, with a bit for each.
std::uint64_t find_literals(const Tape& tape, std::span<const NodeId> inputs) {
  std::uint64_t literals = 0;
  for (std::size_t i = 0; i < std::min(inputs.size(), kMostLiterals); ++i) {
    if (!is_plain(tape.nodes[inputs[i]].type) && is_literal(tape, inputs[i], false)) {
      literals |= std::uint64_t{1} << i;
    }
  }
  return literals;
}

Signature call_signature(Recorder& recorder, const std::shared_ptr<CellCache>& cache,
                         std::span<const NodeId> nodes, std::uint64_t literals) {
  const Tape& tape = recorder.tape();
  std::vector<CellInput> inputs;
  for (const NodeId node : nodes) {
    inputs.push_back({tape.type_of(node), batching_of(tape.nodes[node].type),
                      tape.signature_of(node).host_known, (literals & 1U) != 0});
    literals >>= 1U;
  }
  // The signature owns the cache too, so that its address, which is part of the key, is not reused.
  using Owned = std::pair<std::shared_ptr<CellCache>, std::shared_ptr<const Cell>>;
  const auto owned = std::make_shared<Owned>(cache, cache->cell(inputs));
  const Cell& cell = *owned->second;
  const CellOp& result =
      cell.ops[cell.outputs.size() > 1 && !cell.is_replayed() ? cell.result : cell.outputs.front()];
  Signature signature{.op = Op::call,
                      .type = recorder.intern(result.shape, dtype_of(result.signature.type)),
                      .call_words = static_cast<std::uint8_t>(cell.data_words()),
                      .cell = {owned, &cell}};
  if (cell.used_inputs.size() < nodes.size()) signature.given_operands = narrow(nodes.size());
  for (const auto& parameter : cell.parameters) {
    signature.cell_parameters.push_back(recorder.intern(parameter));
  }
  if (cell.is_replayed()) prepare_replay(recorder, signature);
  return signature;
}

/// Whether none of a call's parameters has changed since its signature was made.
bool is_current(const Recorder& recorder, Interned call) {
  return std::ranges::all_of(recorder.tape().signatures[call.signature].cell_parameters,
                             [&](ParameterId id) { return recorder.is_current(id); });
}

Interned intern_call(Recorder& recorder, const std::shared_ptr<CellCache>& cache,
                     std::span<const NodeId> inputs, std::uint64_t literals) {
  const WordListId callee = intern_callee(recorder, cache.get(), inputs, literals);
  // The key has no room for the cell's parameters. If one of them has changed since the signature
  // was made, the signature's own id leads on to its replacement.
  Interned call{kNone, kNone};
  do {
    call = recorder.intern({Op::call, callee, call.signature},
                           [&] { return call_signature(recorder, cache, inputs, literals); });
  } while (!is_current(recorder, call));
  return call;
}

/// All that a call's signature depends on, of an input whose type is fixed.
std::uint64_t kind_of(const Node& input) {
  return std::uint64_t{is_plain(input.type) ? 0 : input.signature.index()} << 32U |
         input.type.index();
}

/// `intern_call` with all literals. It hashes nothing if the inputs are like the last call's.
Interned find_call(Recorder& recorder, const std::shared_ptr<CellCache>& cache,
                   std::span<const NodeId> inputs) {
  const Tape& tape = recorder.tape();
  RecentCall& recent = recorder.recent_call(cache.get());
  bool is_same = recent.callee == cache.get() && recent.input_count == inputs.size();
  for (std::size_t i = 0; is_same && i < inputs.size(); ++i) {
    is_same = recent.input_kinds[i] == kind_of(tape.nodes[inputs[i]]);
  }
  if (is_same && is_current(recorder, recent.call)) return recent.call;

  const Interned call = intern_call(recorder, cache, inputs, find_literals(tape, inputs));
  if (inputs.size() <= RecentCall::kMostInputs &&
      std::ranges::all_of(inputs, [&](NodeId input) { return is_fixed(tape.nodes[input].type); })) {
    recent = {cache.get(), inputs.size(), {}, call};
    std::ranges::transform(inputs, recent.input_kinds.begin(),
                           [&](NodeId input) { return kind_of(tape.nodes[input]); });
  }
  return call;
}

/// Appends the values of a call's literals. Returns false if one is out of range.
bool read_literals(const Tape& tape, const Cell& cell, std::span<const NodeId> inputs,
                   Words& data) {
  for (const auto& [input, limit] : cell.literals) {
    const Index value = literal_value(tape, inputs[input]);
    if (value < 0 || value >= limit) return false;
    data.push_back(narrow(value));
  }
  return true;
}

/// An input that the cell does not use is no operand, and so is not computed for the call's sake.
Expr append_call(Recorder& recorder, Interned call, std::span<const NodeId> inputs, Words& data) {
  const Signature& signature = recorder.tape().signatures[call.signature];
  if (signature.given_operands == 0) return recorder.append(call, inputs, data);
  boost::container::small_vector<NodeId, 8> used;
  for (const std::uint32_t input : signature.cell->used_inputs) used.push_back(inputs[input]);
  for (const NodeId input : inputs) data.push_back(input.index());
  return recorder.append(call, used, data);
}

/// Views of the last node, which is a call that has several outputs end to end.
void append_outputs(Recorder& recorder, Interned call, const Cell& traced,
                    std::span<Expr> outputs) {
  const Tape& tape = recorder.tape();
  const NodeId joined = tape.nodes.end_id() - 1;
  std::uint32_t offset = 0;
  for (std::uint32_t i = 0; i < outputs.size(); ++i) {
    const Interned view =
        recorder.intern({Op::slice, KeyScheme::cell_output, call.signature, i}, [&] {
          return Signature{
              .op = Op::slice,
              .type = recorder.intern(traced.ops[traced.outputs[i]].shape, dtype_of(call.type)),
              .offset = offset,
              .is_cell_output = true,
              .attributes = {.name = info(Op::call).name}};
        });
    outputs[i] = recorder.append(view, std::array{joined});
    offset += tape.types.width(view.type);
  }
}

}  // namespace

void reject_count(const char* what, std::size_t given, std::size_t expected) {
  fail(kTracedCell, "there are {} {}, but it was declared with {}", given, what, expected);
}

}  // namespace detail

TracedFunction::TracedFunction(std::function<std::vector<Expr>(std::span<const Expr>)> function) {
  if (!function) detail::fail(detail::kTracedCell, "its function is empty");
  cache_ = std::make_shared<detail::CellCache>(std::move(function));
}

std::span<const Expr> TracedFunction::call(std::span<const Expr> inputs) const {
  using namespace detail;
  if (!cache_) fail(kTracedCell, "it has been moved from");
  if (inputs.empty()) fail(kTracedCell, "needs at least one input");
  Recorder& recorder = Recorder::of(inputs.front(), kTracedCell);
  std::vector<Expr>& outputs = recorder.call_results();
  if (recorder.is_tracing()) {  // It is inlined in the outer cell.
    return outputs = cache_->body()(std::vector(inputs.begin(), inputs.end()));
  }

  // A list of its own, since the function may use this graph while it is traced.
  boost::container::small_vector<NodeId, 8> own;
  for (const Expr input : inputs) own.push_back(recorder.node(input, kTracedCell));
  const std::span<const NodeId> nodes(own.data(), own.size());
  const Tape& tape = recorder.tape();
  Interned call = find_call(recorder, cache_, nodes);
  Words data;
  if (!read_literals(tape, *tape.signatures[call.signature].cell, nodes, data)) {
    // The ops that take operands know what such a value means, and how to refuse it.
    call = intern_call(recorder, cache_, nodes, 0);
    data.clear();
  }
  const Cell& cell = *tape.signatures[call.signature].cell;
  if (cell.draws > 0) {
    const RandomKey key = recorder.next_random_key(cell.draws);
    data.insert(data.end(),
                {narrow(key.seed), narrow(key.seed >> 32U), key.step, key.sample, key.ordinal});
  }

  outputs.resize(cell.outputs.size());
  if (cell.is_replayed()) {
    replay(recorder, tape.signatures[call.signature], nodes, {data.data(), data.size()}, outputs);
    return outputs;
  }
  outputs.front() = append_call(recorder, call, nodes, data);
  if (outputs.size() > 1) append_outputs(recorder, call, cell, outputs);
  return outputs;
}

}  // namespace copse
