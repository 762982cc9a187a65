#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/tape/node_list.h"

namespace copse::detail {

enum class Op : std::uint8_t;
struct CustomCall;
struct Trace;

/// Extents, as each op's row in the op table explains. For a product: `count` times, an `m` by `k`
/// matrix times a `k` by `n` one.
struct Dims {
  std::uint32_t m = 0, k = 0, n = 0, count = 1;
};

/// Whether a value needs a gradient.
enum class Flow : std::uint8_t { if_operands_do, never, always };

/// What a signature hands on to its instructions.
struct Attributes {
  Dims dims;
  DType dtype = DType::float32;          ///< Of the result.
  DType operand_dtype = DType::float32;  ///< What the op computes in.
  Flow flow = Flow::if_operands_do;
  const char* name = nullptr;  ///< The function that the user called, if running it can fail.
  const CustomCall* custom = nullptr;
};

/// All that nodes must share to run as one step.
struct Signature {
  Op op;
  TypeId type;                    ///< Of the result.
  ParameterId parameter = kNone;  ///< A weight or a table.
  ParameterId bias = kNone;
  std::uint32_t offset = 0;  ///< Where a slice starts, in floats.
  bool is_output = false;    ///< Whether a slice is one of several outputs of a call.
  Attributes attributes;
  std::shared_ptr<const CustomCall> custom;   ///< Owns that of the attributes.
  std::shared_ptr<const Trace> trace;         ///< What a call runs.
  std::vector<ParameterId> trace_parameters;  ///< The trace's parameters, on this tape.
};

/// Identifies a signature: the op, and up to three words that determine the rest. They are the
/// operands' types and the op's attributes.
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

/// A signature's id, with its type at hand.
struct Interned {
  SignatureId signature;
  TypeId type;
};

}  // namespace copse::detail
