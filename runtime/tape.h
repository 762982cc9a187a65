#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <copse/expr.h>
#include <copse/parameter.h>

#include "runtime/evaluator.h"
#include "runtime/flat_map.h"
#include "runtime/node_list.h"
#include "runtime/parameter_state.h"

namespace copse::detail {

enum class Op : std::uint8_t;
struct Trace;

/// An `m` by `k` matrix times a `k` by `n` one.
struct MatrixDims {
  std::uint32_t m = 0, k = 0, n = 0;
};

/// All that nodes must share to run as one step.
struct Signature {
  Op op;
  ShapeId shape;                  ///< Of the result.
  ParameterId parameter = kNone;  ///< A weight or a table.
  ParameterId bias = kNone;
  std::uint32_t offset = 0;  ///< Where a slice starts, in elements.
  MatrixDims dims;
  std::shared_ptr<const Trace> trace;         ///< What a call runs.
  std::vector<ParameterId> trace_parameters;  ///< The trace's parameters, on this tape.
};

/// Identifies a signature: the op, and up to three words that determine the rest. They are the
/// operands' shapes and the op's attributes.
struct SignatureKey {
  Op op;
  std::uint32_t a = 0, b = 0, c = 0;

  /// Eight bits of a hash.
  std::uint32_t digest() const {
    const auto sum = static_cast<std::uint32_t>(op) * 0x9E3779B1U + a * 0x85EBCA6BU +
                     b * 0xC2B2AE35U + c * 0x27D4EB2FU;
    return sum >> 24U;
  }
};

/// A signature's id, with its shape at hand.
struct Interned {
  SignatureId signature;
  ShapeId shape;
};

/// A parameter as it was when a node used it.
struct ParameterUse {
  std::shared_ptr<ParameterState> state;
  std::uint64_t version;

  bool stale() const { return version != state->version; }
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
  explicit Tape(Evaluator& evaluator) : evaluator_(evaluator) {}

  /// The tape of a live handle. Throws in the name of `op` for an empty or stale one.
  static Tape& of(Expr x, const char* op) {
    if (x.tape_ == nullptr || x.epoch_ != x.tape_->epoch_) reject(x, op);
    return *x.tape_;
  }
  /// The node of a handle. Throws in the name of `op` unless it is a live handle of this tape.
  NodeId node(Expr x, const char* op) const {
    if (x.tape_ != this || x.epoch_ != epoch_) reject(x, op);
    return x.node_;
  }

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
  /// Adds a signature that has no key of its own.
  SignatureId add_signature(Signature signature);
  ShapeId intern(const Shape& shape);
  ParameterId intern(const std::shared_ptr<ParameterState>& state) {
    RecentParameter& recent = recent_parameters_[WordHash()(state.get()) % 64];
    if (recent.state != state.get() || recent.version != state->version) [[unlikely]] {
      recent = {state.get(), state->version, find_or_add(state)};
    }
    return recent.id;
  }

  /// Appends a node whose `arguments` are `operand_count` operands and then its data.
  template <class Words = std::span<const std::uint32_t>>
  Expr append(Interned interned, std::uint32_t operand_count, const Words& arguments) {
    const std::size_t first = nodes_.arguments.size();
    if (first + arguments.size() + nodes_.size() > kMaxSize) reject_size();
    std::ranges::copy(arguments, nodes_.arguments.extend(arguments.size()));
    nodes_.nodes.push_back({interned.signature, interned.shape, narrow(first), operand_count});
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
      *node++ = {first.signature++, first.shape, argument, 1};
      result = {this, id++, epoch_};
    }
  }
  /// The nodes of `handles`, valid until the next call.
  std::span<const NodeId> nodes_of(std::span<const Expr> handles, const char* op);
  /// Copies `values` to the end of `inputs` and returns where they start.
  std::uint32_t add_input(std::span<const float> values);

  void begin_sample(std::uint32_t id);
  std::uint32_t sample_of(NodeId node) const;
  void set_random_step(std::uint32_t step) { random_step_ = step; }
  RandomKey next_random_key();

  const NodeList& nodes() const { return nodes_; }
  std::span<const Signature> signatures() const { return signatures_; }
  const Shape& shape(ShapeId id) const { return shapes_[id]; }
  const Shape& shape_of(NodeId node) const { return shapes_[nodes_[node].shape]; }
  const ParameterUse& parameter(ParameterId id) const { return parameters_[id]; }
  std::size_t parameter_count() const { return parameters_.size(); }
  std::span<const float> inputs() const { return inputs_; }

  Evaluator& evaluator() const { return evaluator_; }
  Graph& graph() const { return *graph_; }
  void attach(Graph& graph) { graph_ = &graph; }
  /// Until it is next cleared, the library has lent it to a user's function, which may not clear
  /// it.
  void lend() { lent_ = true; }
  bool lent() const { return lent_; }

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
    ParameterId id = kNone;
  };
  struct SampleStart {
    NodeId first_node;
    std::uint32_t id;
  };

  /// Of nodes and arguments together. Later passes add a small multiple, and count in 32 bits.
  static constexpr std::size_t kMaxSize = std::size_t{1} << 28U;

  [[noreturn]] static void reject(Expr x, const char* op);
  [[noreturn]] static void reject_size();
  template <class Make>
  [[gnu::noinline]] Interned find_or_add(PackedKey key, Make make) {
    const auto found = signature_ids_.find(key);
    return found != signature_ids_.end() ? found->second : add_keyed(key, make());
  }
  ParameterId find_or_add(const std::shared_ptr<ParameterState>& state);
  Interned add_keyed(const PackedKey& key, Signature signature);

  Evaluator& evaluator_;
  Graph* graph_ = nullptr;
  std::uint32_t epoch_ = 0;
  bool lent_ = false;

  NodeList nodes_;
  std::vector<float> inputs_;
  FlatArray<NodeId> listed_nodes_;

  std::vector<Signature> signatures_;
  FlatMap<PackedKey, Interned> signature_ids_;
  std::vector<Shape> shapes_;
  FlatMap<Shape, ShapeId, ShapeHash> shape_ids_;
  std::vector<ParameterUse> parameters_;
  FlatMap<const void*, ParameterId> parameter_ids_;

  // Direct-mapped caches in front of two of those maps, which answer nearly every look-up.
  std::array<RecentSignature, 256> recent_signatures_;
  std::array<RecentParameter, 64> recent_parameters_;

  std::vector<SampleStart> samples_;
  FlatMap<std::uint64_t, std::uint32_t> draws_by_sample_;
  std::optional<std::uint32_t> random_step_;
};

}  // namespace copse::detail
