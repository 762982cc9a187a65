#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <copse/copse.h>

namespace copse {

/// One line of `fixtures/cases.jsonl`, in one precision.
struct OpCase {
  struct Sample {
    std::vector<Tensor> inputs;
    std::vector<bool> learns;  ///< Per input.
    std::map<std::string, Scalar> numbers;
    std::map<std::string, std::vector<Index>> lists;
    std::map<std::string, std::string> words;
  };
  /// PyTorch's figures for the first sample, in float64.
  struct Expected {
    DType dtype;
    Tensor result, upstream;
    /// By each input that learns and then each parameter, of the sum of `result * upstream` and of
    /// all those themselves.
    std::vector<Tensor> gradients;
  };

  std::string op;
  std::string label;  ///< For messages.
  DType precision;
  bool smooth;
  std::vector<Sample> samples;
  std::vector<Parameter> parameters;
  std::optional<Expected> expected;
};

std::vector<OpCase> read_op_cases(DType precision);
DType dtype_named(const std::string& name);

/// In how many ways `presented` can give a case's inputs.
constexpr int kPresentations = 7;
/// The same value, but made so that it batches as fixed, as rows or as ragged. Way 0 leaves each
/// input as it is, the next three treat all alike, and the others mix the kinds.
Expr presented(Expr input, std::size_t position, int way);

/// Records a sample of a case, as `op_spellings.cpp` spells its op.
Expr record_op(const OpCase& op, std::size_t sample, std::span<const Expr> inputs);
std::vector<std::string> spelt_ops();

}  // namespace copse
