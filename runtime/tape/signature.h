#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/ir/attributes.h"
#include "runtime/ir/ids.h"
#include "runtime/support/word_table.h"
#include "runtime/tape/types.h"

namespace copse::detail {

struct Cell;

using SignatureId = Id<struct SignatureTag>;
/// Stands for a list of words that is too long for a `SignatureKey`.
using WordListId = Id<struct WordListTag>;

/// A signature's id, with the type of its result at hand.
struct Interned {
  SignatureId signature;
  TypeId type;
};

/// All that nodes must share to merge into one instruction. Shapes are checked once per signature,
/// not once per node.
struct Signature {
  /// How many words of data its nodes have: the op's or the call's, and then any dims.
  std::uint8_t data_words() const {
    return static_cast<std::uint8_t>(info(op).data_words + call_words +
                                     (ragged && has_dims(op) ? Dims::kWords : 0));
  }
  /// Whether its nodes are all one row of the same width.
  bool is_uniform() const { return !ragged && is_fixed(type); }

  Op op;
  TypeId type;                    ///< Of the result.
  ParameterId parameter = kNone;  ///< A weight or a table.
  ParameterId bias = kNone;
  std::uint32_t offset = 0;     ///< Where a slice starts, in floats.
  bool is_cell_output = false;  ///< Whether a slice is one of several outputs of a call.
  std::uint8_t call_words = 0;  ///< See `Cell::data_words`.
  /// Whether each node takes its operands whole, with whatever shapes, and has dims of its own. If
  /// not, the op goes row by row, and an operand with a single row serves for all.
  bool ragged = false;
  /// Whether its nodes are int64 inputs or parts of them, so that merging can read their values.
  bool host_known = false;
  /// If the op does not read all that the user gave it: how many values that was. They follow a
  /// node's operands and data, where only `Tape::given_operands` looks.
  std::uint32_t given_operands = 0;
  Attributes attributes;
  std::shared_ptr<const CustomKernel> custom;  ///< Owns the one that the attributes point to.
  std::shared_ptr<const Cell> cell;            ///< What a call runs.
  /// For each of the cell's own parameter ids, the same parameter's id on this tape.
  IdVector<ParameterId, ParameterId> cell_parameters;
  /// For a cell that is replayed: the signature and the extent of each of its ops on this tape.
  std::vector<std::pair<Interned, std::uint32_t>> replayed;
};

/// Some ops are recorded by several functions, each of which fills a key with other words. Their
/// keys differ in this, and so can never be mistaken for each other.
enum class KeyScheme : std::uint8_t {
  own,          ///< The op's own.
  general,      ///< That of `record`, which serves any op.
  part,         ///< That of `record_slice`.
  known_part,   ///< Likewise, for a value that is known on the host.
  split,        ///< The last of the equal slices of a value.
  by_types,     ///< The types of its operands, for `Recorder::try_by_types`.
  assign,       ///< A copy that is given a second value, which it does not read.
  cell_output,  ///< The slice that is one of the outputs of a call.
  ragged,       ///< That of `record_ragged`.
  replayed,     ///< An op of a traced cell that is replayed.
};

/// Identifies a signature by its op and up to three words that determine the rest: the operands'
/// types, and whatever else the user chose. It is far cheaper to make than the signature.
class SignatureKey {
 public:
  /// A number, or any id.
  struct Word {
    constexpr Word(std::uint32_t number = 0) : value(number) {}
    template <class Tag>
    constexpr Word(Id<Tag> id) : value(id.index()) {}

    std::uint32_t value;
  };
  using Packed = std::pair<std::uint64_t, std::uint64_t>;

  constexpr SignatureKey(Op op, KeyScheme scheme, Word a, Word b = {}, Word c = {})
      : head_(static_cast<std::uint32_t>(op) << 1U | static_cast<std::uint32_t>(scheme) << 9U),
        a_(a.value),
        b_(b.value),
        c_(c.value) {}
  constexpr SignatureKey(Op op, Word a, Word b = {}, Word c = {})
      : SignatureKey(op, KeyScheme::own, a, b, c) {}

  /// Keys differ under `NoGrad`, so that such nodes never merge with differentiated ones.
  constexpr Packed packed(bool no_grad) const {
    return {pack_words(a_, head_ + (no_grad ? 1 : 0)), pack_words(c_, b_)};
  }

 private:
  std::uint32_t head_, a_, b_, c_;
};

/// The signatures of one graph, and the keys by which they are found.
class SignatureTable {
 public:
  /// It fills in the dtype of the result. The signature has no key until `set_key` gives it one.
  Interned add(Signature&& signature);
  void set_key(const SignatureKey::Packed& key, Interned interned);
  /// Null if no signature has that key. The result is valid until the next call.
  [[gnu::always_inline]] const Interned* find(const SignatureKey::Packed& key) {
    const Interned* recent = find_recent(key);
    return recent != nullptr ? recent : find_and_remember(key);
  }
  /// Likewise, but it calls nothing, and may miss a key that was not used lately.
  [[gnu::always_inline]] const Interned* find_recent(const SignatureKey::Packed& key) const {
    const Recent& recent = recent_[slot_for(key)];
    return recent.key == key ? &recent.interned : nullptr;
  }
  /// The same id for equal lists.
  WordListId intern(std::span<const std::uint32_t> words) {
    return WordListId(word_lists_.intern(words));
  }

  std::size_t size() const { return signatures_.size(); }
  const Signature& operator[](SignatureId id) const { return signatures_[id]; }
  auto begin() const { return signatures_.begin(); }
  auto end() const { return signatures_.end(); }

  void clear();

 private:
  struct alignas(4 * sizeof(std::uint64_t)) Recent {
    SignatureKey::Packed key{kNoKey, 0};
    Interned interned;
  };
  static constexpr std::uint64_t kNoKey = UINT64_MAX;
  static constexpr std::size_t kRecentBits = 7;

  /// Most ops wait for it, so its two multiplications do not wait for each other.
  static std::size_t slot_for(const SignatureKey::Packed& key) {
    return (key.first * 0x9E3779B97F4A7C15U + key.second * 0xC2B2AE3D27D4EB4FU) >>
           (64 - kRecentBits);
  }
  const Interned* find_and_remember(SignatureKey::Packed key);

  IdVector<SignatureId, Signature> signatures_;
  FlatMap<SignatureKey::Packed, Interned> by_key_;
  WordTable word_lists_;
  std::array<Recent, 1U << kRecentBits> recent_;  // A direct-mapped cache of `by_key_`.
};

}  // namespace copse::detail
