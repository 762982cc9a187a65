#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <copse/graph.h>

#include "runtime/support/flat_map.h"
#include "runtime/tape/evaluator.h"
#include "runtime/tape/node_list.h"
#include "runtime/tape/recording_context.h"
#include "runtime/tape/signature.h"
#include "runtime/tensors/elements.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

/// A parameter as it was when a node used it.
struct ParameterUse {
  std::shared_ptr<ParameterState> state;
  std::uint64_t version;
  bool frozen;  ///< Or used where gradients are off.

  bool stale() const { return version != state->version; }
  bool logged() const { return !frozen && !state->use_log.expired(); }
};

/// Takes the gradient of a `watch` node.
struct Watcher {
  TypeId type;
  std::function<void(const Tensor&)> hook;  ///< If there is none, it adds to `gradient`.
  std::optional<Tensor> gradient;
};

/// What makes one draw of random numbers differ from all others.
struct RandomKey {
  std::uint64_t seed;
  std::uint32_t step, sample, ordinal;
};

/// The recording behind a `Graph`. Tapes are reused rather than freed, which is what lets a handle
/// notice that its graph is gone.
class Tape {
 public:
  explicit Tape(Evaluator& evaluator, bool keeps_annotations = false)
      : evaluator_(evaluator), keeps_annotations_(keeps_annotations) {}

  /// The tape of a live handle. Throws in the name of `op` for an empty or stale one.
  static Tape& of(Expr x, const char* op) {
    if (!is_live(x)) reject(x, op);
    return *x.tape_;
  }
  static Tape& of(Graph& graph) { return *graph.tape_; }
  static bool is_live(Expr x) { return x.tape_ != nullptr && x.epoch_ == x.tape_->epoch_; }
  /// The node of a handle. Throws in the name of `op` unless it is a live handle of this tape.
  NodeId node(Expr x, const char* op) const {
    if (x.tape_ != this || x.epoch_ != epoch_) reject(x, blame(op));
    return x.node_;
  }
  Expr handle(NodeId node) { return {this, node, epoch_}; }

  /// The op that an error should name: `op`, unless another is recording it as one of its parts.
  const char* blame(const char* op) const {
    return context_.composite == nullptr ? op : context_.composite;
  }

  const RecordingContext& context() const { return context_; }
  /// These return what they replace.
  RecordingContext switch_context(const RecordingContext& context);
  const char* set_composite(const char* op) { return std::exchange(context_.composite, op); }
  bool set_no_grad(bool active);
  bool set_lent(bool lent) { return std::exchange(context_.lent, lent); }
  /// Until it is cleared, all parameters count as frozen, and as values they are float64. Call it
  /// on an empty tape.
  void begin_gradcheck() { in_gradcheck_ = true; }
  bool in_gradcheck() const { return in_gradcheck_; }

  /// The signature for `key`. Only the first time, `make` checks the shapes and builds it.
  template <class Make>
  Interned intern(const SignatureKey& key, const Make& make) {
    const PackedKey packed{pack_words(key.a, static_cast<std::uint32_t>(key.op)),
                           pack_words(key.c, key.b)};
    RecentSignature& recent = recent_signatures_[key.digest()];
    if (((recent.key.first ^ packed.first) | (recent.key.second ^ packed.second)) != 0)
        [[unlikely]] {
      recent = {packed, find_or_add(packed, make)};
    }
    return recent.interned;
  }
  /// Adds a signature that has no key of its own. It fills in the result's dtype, and the flow.
  SignatureId add_signature(Signature signature);
  /// The number of a list of words, the same for equal lists. It stands for them in a key.
  std::uint32_t intern(std::span<const std::uint32_t> words);
  TypeId intern(const Shape& shape, DType dtype);
  ParameterId intern(const std::shared_ptr<ParameterState>& state) {
    RecentParameter& recent = recent_parameters_[WordHash()(state.get()) % 64];
    if (recent.state != state.get() || recent.version != state->version ||
        recent.frozen != state->frozen) [[unlikely]] {
      recent = {state.get(), state->version, state->frozen, find_or_add(state)};
    }
    return recent.id;
  }

  /// Appends a node whose `arguments` are `operand_count` operands and then its data.
  template <class Words = std::span<const std::uint32_t>>
  Expr append(Interned interned, std::uint32_t operand_count, const Words& arguments) {
    const std::size_t first = nodes_.arguments.size();
    if (first + arguments.size() + nodes_.size() > kMaxSize) reject_size();
    std::ranges::copy(arguments, nodes_.arguments.extend(arguments.size()));
    nodes_.nodes.push_back({interned.signature, interned.type, narrow(first), operand_count});
    return {this, nodes_.size() - 1, epoch_};
  }
  /// Appends a node with the one operand for each of `results`. Their signatures are consecutive.
  void append_each(Interned first, NodeId operand, std::span<Expr> results) {
    const std::uint32_t argument = narrow(nodes_.arguments.size());
    if (argument + results.size() + nodes_.size() > kMaxSize) reject_size();
    nodes_.arguments.push_back(operand);
    NodeId id = nodes_.size();
    Node* node = nodes_.nodes.extend(results.size());
    for (Expr& result : results) {
      *node++ = {first.signature++, first.type, argument, 1};
      result = {this, id++, epoch_};
    }
  }
  /// The nodes of `handles`, valid until the next call.
  std::span<const NodeId> nodes_of(std::span<const Expr> handles, const char* op);
  /// Copies elements to the end of `inputs` and returns where they start.
  std::uint32_t add_input(std::span<const std::byte> bytes, DType dtype);

  void begin_sample(std::uint32_t id);
  std::uint32_t sample_of(NodeId node) const { return segment_of(node).sample; }
  /// Whether any sample but 0 has begun.
  bool has_samples() const { return has_samples_; }
  /// If its loop is `kNone`, it is the first of a new one.
  IterationId add_iteration(const Iteration& iteration);
  void enter_iteration(IterationId id);
  bool has_iterations() const { return !iterations_.empty(); }
  const Iteration& iteration(IterationId id) const { return iterations_[id]; }
  const Segment& segment_of(NodeId node) const;
  NodeId end_of(const Segment& segment) const {
    return &segment == &segments_.back() ? nodes_.size() : (&segment + 1)->first_node;
  }

  void enter_scope(ScopeId id);
  ScopeNames& scopes() { return scopes_; }
  const ScopeNames& scopes() const { return scopes_; }
  void note_read(CallSite site) {
    using Kind = ValueRead::Kind;
    note_read({context_.waiter == nullptr ? Kind::alone : Kind::waiting, site, context_.scope});
  }
  void note_read(const ValueRead& read) { last_read_ = read; }
  const ValueRead& last_read() const { return last_read_; }
  void annotate(NodeId node, std::string_view text);
  std::span<const std::pair<NodeId, std::string>> annotations() const { return annotations_; }

  void set_random_step(std::uint32_t step) { random_step_ = step; }
  RandomKey next_random_key();

  const NodeList& nodes() const { return nodes_; }
  std::span<const Signature> signatures() const { return signatures_; }
  const Signature& signature_of(NodeId node) const { return signatures_[nodes_[node].signature]; }
  const Shape& shape(TypeId type) const { return shapes_[type >> kDTypeBits]; }
  const Shape& shape_of(NodeId node) const { return shape(nodes_[node].type); }
  TensorType type_of(NodeId node) const { return {shape_of(node), dtype_of(nodes_[node].type)}; }
  /// The floats that a value takes.
  std::uint32_t width(TypeId type) const {
    return narrow(shape(type).size()) * floats_per_element(dtype_of(type));
  }
  const ParameterUse& parameter(ParameterId id) const { return parameters_[id]; }
  /// Whether a use of that parameter would be the same if it were recorded now.
  bool is_current(ParameterId id) const;
  /// Whether a signature's nodes go into a `UseLog`, and so must stay apart.
  bool is_logged(const Signature& signature) const {
    const auto logged = [&](ParameterId id) { return id != kNone && parameters_[id].logged(); };
    return logged(signature.parameter) || std::ranges::any_of(signature.trace_parameters, logged);
  }
  std::size_t parameter_count() const { return parameters_.size(); }
  std::span<const float> inputs() const { return inputs_; }

  std::vector<Watcher>& watchers() { return watchers_; }
  /// Whether each node requires a gradient, as far as anyone has asked.
  std::vector<bool>& requires_grad() { return requires_grad_; }

  /// Evaluates the nodes, or in a sample that can wait has them evaluated. Others may record
  /// meanwhile, so `outputs` must not come from `nodes_of`.
  void evaluate(std::span<const NodeId> outputs, Keep keep);
  /// Of a node that has been evaluated.
  Tensor read(NodeId node) const;

  Evaluator& evaluator() const { return evaluator_; }
  Graph& graph() const { return *graph_; }
  void attach(Graph& graph) { graph_ = &graph; }

  /// Empties the tape, keeping its memory, and makes its handles stale.
  void clear();

 private:
  using PackedKey = std::pair<std::uint64_t, std::uint64_t>;
  struct ShapeHash {
    std::size_t operator()(const Shape& shape) const;
  };
  struct RecentSignature {
    PackedKey key{UINT64_MAX, 0};
    Interned interned{};
  };
  struct RecentParameter {
    const ParameterState* state = nullptr;
    std::uint64_t version = 0;
    bool frozen = false;
    ParameterId id = kNone;
  };

  /// Of nodes and arguments together. Later passes add a small multiple, and count in 32 bits.
  static constexpr std::size_t kMaxSize = std::size_t{1} << 28U;
  /// Beside the op, in a key.
  static constexpr std::uint64_t kNoGradBit = 1U << 8U;

  [[noreturn]] static void reject(Expr x, const char* op);
  [[noreturn]] static void reject_size();
  template <class Make>
  [[gnu::noinline]] Interned find_or_add(PackedKey key, Make make) {
    if (context_.no_grad) key.first |= kNoGradBit;
    const auto found = signature_ids_.find(key);
    return found != signature_ids_.end() ? found->second : add_keyed(key, make());
  }
  ParameterId find_or_add(const std::shared_ptr<ParameterState>& state);
  Interned add_keyed(const PackedKey& key, Signature signature);
  void forget_recent();
  void begin_segment() noexcept;
  bool freezes(const ParameterState& state) const {
    return state.frozen || context_.no_grad || in_gradcheck_;
  }

  Evaluator& evaluator_;
  Graph* graph_ = nullptr;
  std::uint32_t epoch_ = 0;
  RecordingContext context_;
  bool in_gradcheck_ = false;
  bool has_samples_ = false;

  NodeList nodes_;
  std::vector<float> inputs_;
  FlatArray<NodeId> listed_nodes_;

  std::vector<Signature> signatures_;
  FlatMap<PackedKey, Interned> signature_ids_;
  std::vector<Shape> shapes_;
  FlatMap<Shape, TypeId, ShapeHash> shape_ids_;
  FlatMap<PackedKey, std::uint32_t> list_ids_;
  std::vector<ParameterUse> parameters_;
  FlatMap<std::pair<const void*, bool>, ParameterId> parameter_ids_;  // By state and `frozen`.

  // Direct-mapped caches in front of two of those maps, which answer nearly every look-up.
  std::array<RecentSignature, 256> recent_signatures_;
  std::array<RecentParameter, 64> recent_parameters_;

  std::vector<Watcher> watchers_;
  std::vector<bool> requires_grad_;

  std::vector<Segment> segments_{1};
  ScopeNames scopes_;
  ValueRead last_read_;
  std::vector<std::pair<NodeId, std::string>> annotations_;
  bool keeps_annotations_;
  std::vector<Iteration> iterations_;
  FlatMap<std::uint64_t, std::uint32_t> draws_by_sample_;
  std::optional<std::uint32_t> random_step_;
};

}  // namespace copse::detail
