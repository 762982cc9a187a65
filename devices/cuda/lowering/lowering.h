#pragma once

#include <variant>
#include <vector>

#include "devices/cuda/lowering/program_builder.h"

namespace copse::detail::cuda {

/// An instruction that only the host can run. Its operands have been packed, one after another and
/// each with `packed_floats`.
struct HostCall {
  ValueId value;
  Address operands;
  std::size_t floats;
  Address result;
};

constexpr std::size_t packed_floats(const Operand& operand, std::size_t rows) {
  return round_up(rows * operand.width, kFloatsPerLine);
}

/// The host must see that no index has been refused before it goes on.
struct Verdict {
  Address refusal;
};

using Command = std::variant<Launch, Gemm, HostCall, Verdict>;

/// Turns a plan's steps into commands, and fills the upload with what those need.
///
/// A product takes two: a launch that gathers its input and lays out its bias, and the product.
/// Any other step takes one launch.
class Lowering {
 public:
  Lowering(Locator& locator, Upload& upload)
      : locator_(locator), upload_(upload), program_(locator, upload) {}

  /// The locator must have been bound to the plan.
  void begin(const Tape& tape, const Code& code, const Plan& plan);
  /// Call it for each step in order. Returns how many floats of `workroom` the step needs.
  std::size_t add_step(const Step& step, Address workroom);
  /// The commands of a step that has been added.
  std::span<const Command> commands(StepId id) const {
    return std::span(commands_).subspan(starts_[id], starts_[id + 1] - starts_[id]);
  }
  /// The one that is still due after all the steps, if any.
  std::optional<Verdict> last_verdict() const;

 private:
  /// Rows that cuBLAS can take.
  struct Matrix {
    Address first;
    std::int64_t stride;
  };

  void add_program(const Step& step);
  void add_linear(const Step& step);
  void add_outer_product(ValueId id);
  void add_matmul(ValueId id);
  void add_host_call(ValueId id);

  Matrix matrix_of(std::span<const Operand> parts, std::uint32_t rows);
  Matrix pack(std::span<const Operand> parts, std::uint32_t rows, std::size_t stride);
  void launch_program(std::size_t scratch_width = 0);
  bool has_valid_constant_indices(ValueId id) const;

  Locator& locator_;
  Upload& upload_;
  ProgramBuilder program_;
  const Tape* tape_ = nullptr;
  const Code* code_ = nullptr;
  const Plan* plan_ = nullptr;

  Workroom room_;
  Address refusal_ = 0;
  bool verdict_due_ = false;
  std::vector<Command> commands_;
  std::vector<std::size_t> starts_;  // Per step, and the end.
};

}  // namespace copse::detail::cuda
