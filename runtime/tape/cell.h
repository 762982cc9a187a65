#pragma once

#include <memory>
#include <vector>

#include "runtime/tape/signature.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

using CellOpId = Id<struct CellOpTag>;

/// One op of a cell. Its operands are earlier ops.
struct CellOp {
  /// Its parameter ids are the cell's own. Of its type, only the dtype and the batching count.
  Signature signature;
  Shape shape;
  const char* composite;  ///< The op that it is a part of, or null.
  std::vector<CellOpId> operands;
  std::vector<std::uint32_t> data;
  std::uint32_t literal = kNone;  ///< If its data is one of the cell's literals, which.

  bool varies_by_call() const { return literal != kNone || signature.op == Op::dropout_mask; }
  std::uint32_t width() const {
    return narrow(shape.size()) * floats_per_element(dtype_of(signature.type));
  }
};

/// A run of ops that recurs: the body of a `Traced` function, for one combination of input types.
/// It belongs to no tape.
///
/// If all its values are fixed, a tape holds one `Op::call` node for each time that it is used. If
/// not, it is *replayed*: each use appends all its ops, which then merge with those of other
/// shapes.
struct Cell {
  /// An input whose value is the data of some ops, such as a word's id or a label.
  struct Literal {
    std::uint32_t input, limit;
  };
  /// The words of a random key: those of a `MaskData` after its rate.
  static constexpr std::uint32_t kKeyWords = info(Op::dropout_mask).data_words - 1;

  bool is_replayed() const { return result == kNone; }
  /// The data of a call is the value of each literal, and then the key of its first draw, if any.
  std::size_t data_words() const { return literals.size() + (draws > 0 ? kKeyWords : 0); }
  /// Appends an op's data in a call whose own word i is `word_of_call(i)`.
  void append_data(const CellOp& op, const auto& word_of_call, auto& words) const {
    if (op.literal != kNone) return words.push_back(word_of_call(op.literal));
    if (!op.varies_by_call()) {
      words.insert(words.end(), op.data.begin(), op.data.end());
      return;
    }
    // A traced mask's key is zero, but for its ordinal within the cell.
    words.push_back(op.data[0]);
    for (std::uint32_t i = 0; i < kKeyWords; ++i) {
      words.push_back(op.data[1 + i] + word_of_call(narrow(literals.size()) + i));
    }
  }

  /// Only those that an output depends on. The inputs come first, as `Op::input`.
  IdVector<CellOpId, CellOp> ops;
  std::vector<std::uint32_t> used_inputs;  ///< Which of the function's arguments those inputs are.
  std::vector<Literal> literals;
  std::uint32_t draws = 0;  ///< Of random numbers, even those that no output depends on.
  std::vector<CellOpId> outputs;
  CellOpId result = kNone;  ///< For a call: the op that holds the outputs end to end.
  IdVector<ParameterId, std::shared_ptr<ParameterState>> parameters;
};

}  // namespace copse::detail
