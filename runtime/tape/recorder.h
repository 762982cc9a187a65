#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <copse/graph.h>

#include "runtime/tape/random_keys.h"
#include "runtime/tape/recording_context.h"
#include "runtime/tape/releases.h"
#include "runtime/tape/tape.h"
#include "runtime/tape/watcher.h"

namespace copse::detail {

/// What errors call the function of a `Traced`.
inline constexpr const char* kTracedCell = "traced cell";

struct Transcript;

/// A node of a cell being traced whose data is the value of an input. That must be below `limit`.
struct LiteralUse {
  NodeId node, input;
  std::uint32_t limit;
};

/// The signature that a traced cell's latest call had, and what decided it.
struct RecentCall {
  static constexpr std::size_t kMostInputs = 8;

  const void* callee;
  std::size_t input_count;
  std::array<std::uint64_t, kMostInputs> input_kinds;
  Interned call;
};

/// What is behind a `Graph` and its `Expr`s: it checks handles, finds signatures and appends nodes
/// to a tape. Recorders are reused rather than freed, which is what lets a handle notice that its
/// graph is gone: a handle carries the epoch that it was made in. One comparison checks a *recent*
/// handle, which is of the present epoch, and `Releases` knows about the others.
class Recorder {
 public:
  /// One for tracing a cell. It has no evaluator, so whatever needs one throws.
  Recorder() { forget_recent(); }
  Recorder(Evaluator& evaluator, bool keeps_annotations, bool finds_equal_inputs)
      : evaluator_(&evaluator),
        keeps_annotations_(keeps_annotations),
        finds_equal_inputs_(finds_equal_inputs) {
    forget_recent();
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  const Tape& tape() const { return tape_; }
  Graph& graph() const { return *graph_; }
  void attach(Graph& graph) { graph_ = &graph; }
  /// Empties the tape, keeping its memory, and makes its handles stale.
  void clear();
  /// Makes the handles of some nodes stale. The nodes stay on the tape, where others may read them.
  void release(IdRange<NodeId> nodes);
  /// Drops the released nodes at the tape's end, and the values of all nodes. Nobody may still hold
  /// the id of a released one.
  void drop_released();

  // Handles. Each check throws in the name of `op`.

  static Recorder& of(Graph& graph) { return *graph.recorder_; }
  /// The recorder of a handle that is neither empty nor stale.
  static Recorder& of(Expr x, const char* op) {
    if (!is_recent(x)) [[unlikely]] {
      check_older(x, x.recorder_, op);
    }
    return *x.recorder_;
  }
  static bool is_recent(Expr x) { return x.recorder_ != nullptr && x.recorder_->is_in_epoch(x); }
  static bool is_live(Expr x);
  /// The node of a live handle of this graph.
  NodeId node(Expr x, const char* op) const {
    if (!owns(x)) [[unlikely]] {
      check_older(x, this, blame(op));
    }
    return node_of(x);
  }
  /// The node of a handle that has been checked.
  static NodeId node_of(Expr x) { return NodeId(x.node()); }
  /// `node` for several. The result is valid until the next call.
  std::span<const NodeId> nodes_of(std::span<const Expr> handles, const char* op);
  Expr handle(NodeId node) { return {this, first_key_ + node.index()}; }
  /// The op that an error should name: `op`, unless another is recording it as one of its parts.
  const char* blame(const char* op) const {
    return context_.composite == nullptr ? op : context_.composite;
  }

  // Recording.

  /// The signature for `key`. Only the first time, `make` checks the shapes and builds it.
  template <class Make>
  [[gnu::always_inline]] Interned intern(const SignatureKey& key, const Make& make) {
    const Interned* found = tape_.signatures.find(pack(key));
    return found != nullptr ? *found : add_made(pack(key), make);
  }
  [[gnu::always_inline]] ParameterId intern(const std::shared_ptr<ParameterState>& state) {
    RecentParameter& recent = recent_parameters_[slot_for(state.get())];
    if (!recent.seen.is(*state)) [[unlikely]] {
      recent = {Seen::of(*state), find_or_add(state)};
    }
    return recent.id;
  }
  TypeId intern(const Shape& shape, DType dtype) { return tape_.types.intern(shape, dtype); }
  ValueType intern(const Shape& shape, DType dtype, Batching batching) {
    return tape_.types.intern(shape, dtype, batching);
  }
  WordListId intern(std::span<const std::uint32_t> words) { return tape_.signatures.intern(words); }
  /// Adds a signature that has no key of its own.
  Interned add_signature(Signature&& signature);
  /// Whether interning that parameter again now would give the same id.
  bool is_current(ParameterId id) const;

  template <class Operands = std::span<const NodeId>, class Data = std::span<const std::uint32_t>>
  [[gnu::always_inline]] Expr append(Interned interned, const Operands& operands,
                                     const Data& data = {}) {
    return handle(tape_.nodes.append(interned, operands, data));
  }
  /// The same for a node of any type. `extent` is that of its `ValueType`.
  template <class Operands = std::span<const NodeId>, class Data = std::span<const std::uint32_t>>
  Expr append_sized(Interned interned, std::uint32_t extent, const Operands& operands,
                    const Data& data = {}) {
    if (!is_fixed(interned.type)) tape_.nodes.prefix_extent(extent);
    return append(interned, operands, data);
  }

  // Shortcuts for the commonest ops. Each appends a node and returns true only if all is as it was
  // for an earlier node of that op, and calls nothing, so that its caller needs no stack frame.

  /// For an elementwise op on float32 operands of one fixed type.
  template <class... Others>
  [[gnu::always_inline]] static bool try_elementwise(Op op, Expr& result, Expr x,
                                                     Others... others) {
    if (!are_recent_together(x, others...)) return false;
    Recorder& self = *x.recorder_;
    const TypeId type = self.type_of(x);
    const Interned recent = self.recent_elementwise(op, type);
    return recent.type == type && ((self.type_of(others) == type) && ...) &&
           self.try_append(result, recent, std::array{self.node_of(x), self.node_of(others)...});
  }
  void remember_elementwise(Op op, Interned plain) { recent_elementwise(op, plain.type) = plain; }

  /// Whether these are all recent handles of its own, and of that type.
  bool are_recent(std::span<const Expr> terms, TypeId type) const {
    return std::ranges::all_of(terms, [&](Expr x) { return owns(x) && type_of(x) == type; });
  }

  /// For an `Op::linear` of a fixed vector.
  [[gnu::always_inline]] static bool try_linear(Expr& result, Expr x, const ParameterState& weight,
                                                const ParameterState* bias) {
    if (!is_recent(x)) return false;
    Recorder& self = *x.recorder_;
    const RecentLinear& recent = self.recent_linear(weight);
    return recent.weight.is(weight) &&
           (bias == nullptr ? recent.bias.state == nullptr : recent.bias.is(*bias)) &&
           recent.input == self.type_of(x) &&
           self.try_append(result, recent.interned, std::array{self.node_of(x)});
  }
  void remember_linear(const ParameterState& weight, const ParameterState* bias, TypeId input,
                       Interned interned) {
    recent_linear(weight) = {Seen::of(weight), bias == nullptr ? Seen() : Seen::of(*bias), input,
                             interned};
  }

  /// For an op with a fixed result, whose key is `{op, KeyScheme::by_types, its operands' types}`.
  template <std::size_t Words, class... Others>
  [[gnu::always_inline]] static bool try_by_types(Op op, Expr& result,
                                                  const std::array<std::uint32_t, Words>& data,
                                                  Expr x, Others... others) {
    if (!are_recent_together(x, others...)) return false;
    Recorder& self = *x.recorder_;
    return self.try_keyed(result,
                          {op, KeyScheme::by_types, self.type_of(x), self.type_of(others)...},
                          std::array{self.node_of(x), self.node_of(others)...}, data);
  }

  /// For an op with a fixed result and no operands, whose key is `{op, the parameter's id}`.
  template <std::size_t Words>
  [[gnu::always_inline]] bool try_of_parameter(Op op, Expr& result, const ParameterState& state,
                                               const std::array<std::uint32_t, Words>& data) {
    const RecentParameter& recent = recent_parameters_[slot_for(&state)];
    return recent.seen.is(state) && !in_gradcheck_ &&
           try_keyed(result, {op, recent.id}, std::array<NodeId, 0>{}, data);
  }

  /// For the equal parts of a value along its first axis. Their signatures follow each other, and
  /// the last has the key `{Op::slice, KeyScheme::split, the value's type, their number}`.
  [[gnu::always_inline]] static bool try_split(Expr x, std::span<Expr> parts) {
    if (!is_recent(x)) return false;
    Recorder& self = *x.recorder_;
    const Interned* last = self.tape_.signatures.find_recent(
        self.pack({Op::slice, KeyScheme::split, self.type_of(x), narrow(parts.size())}));
    if (last == nullptr || !self.tape_.nodes.has_room(parts.size())) return false;
    self.append_parts_within_room(*last, self.node_of(x), parts);
    return true;
  }
  void append_parts(Interned last, NodeId whole, std::span<Expr> parts) {
    tape_.nodes.make_room(parts.size(), 1);
    append_parts_within_room(last, whole, parts);
  }

  /// The shape that a recent handle's type has. See `TypeTable::shape`.
  static const Shape& typed_shape(Expr x) {
    return x.recorder_->tape_.types.shape(x.recorder_->type_of(x));
  }
  std::uint32_t add_input(std::span<const std::byte> bytes, ValueType type) {
    return finds_equal_inputs_ ? tape_.inputs.find_or_add(bytes, type)
                               : tape_.inputs.add(bytes, dtype_of(type.id));
  }
  std::uint32_t add_stored(StoredValue value) {
    tape_.stored.push_back(std::move(value));
    return narrow(tape_.stored.size() - 1);
  }

  void set_random_step(std::uint32_t step) { random_keys_.set_step(step); }
  void pin_random_step(std::uint32_t step) { random_keys_.pin_step(step); }
  /// The first of `draws` keys, whose ordinals follow each other. While tracing, it has only an
  /// ordinal, which counts from the start of the cell.
  RandomKey next_random_key(std::uint32_t draws = 1);

  Watchers& watchers() { return watchers_; }
  /// Those that have not been called yet.
  ValueHooks& value_hooks() { return value_hooks_; }
  /// Whether each node requires a gradient. It is filled in only as far as someone has asked.
  IdVector<NodeId, bool>& requires_grad() { return requires_grad_; }

  // Traced cells.

  /// It is another's, unless it has that `callee`.
  RecentCall& recent_call(const void* callee) {
    return recent_calls_[slot_for(callee) % recent_calls_.size()];
  }
  /// Room for the outputs of a call.
  std::vector<Expr>& call_results() { return call_results_; }
  /// While tracing.
  std::vector<LiteralUse>& literal_uses() { return literal_uses_; }
  std::uint32_t traced_draws() const { return traced_draws_; }
  /// Null unless the cell is being exported.
  Transcript* transcript() const { return transcript_; }
  void set_transcript(Transcript* transcript) { transcript_ = transcript; }

  // The context. `switch_context` and the setters return what they replace.

  const RecordingContext& context() const { return context_; }
  RecordingContext switch_context(const RecordingContext& context);
  /// Until `end_composite`, nodes are parts of `op`. If they are another's already, it does nothing
  /// and returns false.
  bool begin_composite(const char* op) {
    if (context_.composite != nullptr) return false;
    tape_.provenance.begin_call(tape_.nodes.end_id(), op);
    context_.composite = op;
    return true;
  }
  void end_composite() {
    tape_.provenance.end_call(tape_.nodes.end_id());
    context_.composite = nullptr;
  }
  bool set_no_grad(bool active);
  bool set_lent(bool lent) { return std::exchange(context_.lent, lent); }
  void begin_sample(std::uint32_t id);
  void enter_iteration(IterationId id);
  void enter_scope(ScopeId id);
  Provenance& provenance() { return tape_.provenance; }
  bool keeps_annotations() const { return keeps_annotations_; }
  /// Until the tape is cleared, all parameters count as frozen, and are float64 when used as
  /// values. Call it on an empty tape.
  void begin_gradcheck() { in_gradcheck_ = true; }
  bool in_gradcheck() const { return in_gradcheck_; }

  // Values.

  bool is_tracing() const { return evaluator_ == nullptr; }
  /// While tracing, it throws that the cell's function must not do `action`.
  Evaluator& evaluator(const char* action = "read a value") const;
  /// Evaluates the nodes or, in a sample that can wait, suspends it until they are evaluated. Other
  /// samples record meanwhile, so `outputs` must not come from `nodes_of`.
  void evaluate(std::span<const NodeId> outputs, Keep keep) const;
  /// The value of a node that has been evaluated.
  Tensor read(NodeId node) const;
  /// Remembers which call is about to ask for values, for the profiler.
  void note_read(CallSite site);
  void note_read(const ValueRead& read) { last_read_ = read; }
  const ValueRead& last_read() const { return last_read_; }

 private:
  /// A parameter as it was at some point.
  struct Seen {
    static Seen of(const ParameterState& now) { return {&now, now.values.version(), now.frozen}; }
    bool is(const ParameterState& now) const {
      return state == &now && version == now.values.version() && frozen == now.frozen;
    }

    const ParameterState* state;
    std::uint64_t version;
    bool frozen;
  };
  struct RecentParameter {
    Seen seen;
    ParameterId id;
  };
  struct RecentLinear {
    Seen weight, bias;
    TypeId input;
    Interned interned;
  };
  static constexpr std::size_t kParameterBits = 6, kTypesPerOp = 4;

  /// A key of another epoch wraps around, or is far beyond the last node.
  bool is_in_epoch(Expr x) const { return x.key_ - first_key_ < tape_.nodes.size(); }
  bool owns(Expr x) const { return x.recorder_ == this && is_in_epoch(x); }
  template <class... Others>
  [[gnu::always_inline]] static bool are_recent_together(Expr x, Others... others) {
    return is_recent(x) && (x.recorder_->owns(others) && ...);
  }
  /// For a handle that it owns.
  TypeId type_of(Expr x) const { return tape_.nodes.data()[x.key_ - first_key_].type; }

  SignatureKey::Packed pack(const SignatureKey& key) const { return key.packed(context_.no_grad); }
  template <std::size_t Operands, std::size_t Words = 0>
  [[gnu::always_inline]] bool try_append(Expr& result, Interned interned,
                                         const std::array<NodeId, Operands>& operands,
                                         const std::array<std::uint32_t, Words>& data = {}) {
    static_assert(Operands + Words <= NodeList::kFewArguments);
    if (!tape_.nodes.has_room()) return false;
    result = {this, first_key_ + tape_.nodes.size()};
    tape_.nodes.append_within_room(interned, operands, data);
    return true;
  }
  template <class Operands, class Data>
  [[gnu::always_inline]] bool try_keyed(Expr& result, const SignatureKey& key,
                                        const Operands& operands, const Data& data) {
    const Interned* found = tape_.signatures.find_recent(pack(key));
    return found != nullptr && try_append(result, *found, operands, data);
  }
  [[gnu::always_inline]] void append_parts_within_room(Interned last, NodeId whole,
                                                       std::span<Expr> parts) {
    last.signature = last.signature - narrow(parts.size() - 1);
    tape_.nodes.append_each_within_room(
        last, whole, parts.size(),
        [this, parts, key = first_key_ + tape_.nodes.size()](std::size_t i) {
          parts[i] = {this, key + i};
        });
  }

  static std::size_t slot_for(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) * 0x9E3779B97F4A7C15U >> (64 - kParameterBits);
  }
  RecentLinear& recent_linear(const ParameterState& weight) {
    return recent_linears_[slot_for(&weight)];
  }
  Interned& recent_elementwise(Op op, TypeId type) {
    return recent_elementwise_[static_cast<std::size_t>(op)]
                              [(type.index() >> kKindBits) % kTypesPerOp];
  }

  /// Throws unless a handle that is not a recent one of `owner` is a live one.
  [[gnu::cold]] static void check_older(Expr x, const Recorder* owner, const char* op);
  void cut_back_to(Region first_dropped);
  template <class Make>
  [[gnu::noinline]] Interned add_made(SignatureKey::Packed key, Make make) {
    return add_keyed(key, make());
  }
  Interned add_keyed(const SignatureKey::Packed& key, Signature&& signature);
  ParameterId find_or_add(const std::shared_ptr<ParameterState>& state);
  bool freezes(const ParameterState& state) const {
    return state.frozen || context_.no_grad || in_gradcheck_;
  }
  void forget_recent();
  void begin_region() noexcept;

  Evaluator* evaluator_ = nullptr;
  Graph* graph_ = nullptr;
  std::uint64_t first_key_ = 0;  // That of the first node's handle. Its high half is the epoch.
  bool keeps_annotations_ = false;
  bool finds_equal_inputs_ = false;
  bool in_gradcheck_ = false;
  RecordingContext context_;
  ValueRead last_read_;

  Tape tape_;
  Releases releases_;
  Watchers watchers_;
  ValueHooks value_hooks_;
  IdVector<NodeId, bool> requires_grad_;
  RandomKeys random_keys_;
  FlatArray<NodeId> listed_nodes_;
  std::vector<Expr> call_results_;
  std::vector<LiteralUse> literal_uses_;
  std::uint32_t traced_draws_ = 0;
  Transcript* transcript_ = nullptr;
  /// The latest id of each parameter, frozen and not.
  FlatMap<std::pair<const void*, bool>, ParameterId> parameter_ids_;

  // Direct-mapped caches for the shortcuts. They hold for one setting of `no_grad`.
  std::array<RecentParameter, 1U << kParameterBits> recent_parameters_;
  std::array<RecentLinear, 1U << kParameterBits> recent_linears_;
  std::array<std::array<Interned, kTypesPerOp>, kOpCount> recent_elementwise_;
  std::array<RecentCall, 32> recent_calls_;
};

}  // namespace copse::detail
