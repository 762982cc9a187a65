#pragma once

#include <variant>
#include <vector>

#include "devices/cuda/lowering/program_builder.h"

namespace copse::detail::cuda {

/// An instruction that only the host can run. Its operands have been packed one after another into
/// `floats` of the staging buffer.
struct HostCall {
  ValueId value;
  Address operands;
  std::size_t floats;
  Address result;
};

/// The host waits for the work so far, and throws if a kernel has reported an `IndexError`.
struct ErrorCheck {
  Address error;
};

using Command = std::variant<Launch, Gemm, HostCall, ErrorCheck>;

/// Turns a plan's steps into commands, and fills the upload with what those need.
///
/// A product takes two commands: a launch that packs its input and copies its bias to every row of
/// the result, and then cuBLAS's product. Any other step takes one launch.
class Lowering {
 public:
  Lowering(Locator& locator, Upload& upload)
      : locator_(locator), upload_(upload), program_(locator, upload, staging_) {}

  /// The locator must have been bound to the plan.
  void begin(const Executable& executable);
  /// Call it for each step in order. Returns how many floats of `staging` the step needs.
  std::size_t add_step(const Step& step, Address staging);
  /// The commands of a step that has been added.
  std::span<const Command> commands(StepId id) const {
    return std::span(commands_).subspan(starts_[id], starts_[id + 1] - starts_[id]);
  }
  /// The check that is still due after all the steps, if any.
  std::optional<ErrorCheck> last_error_check() const;
  /// The most floats that a `HostCall` holds on the host.
  std::size_t host_floats() const { return host_floats_; }

 private:
  /// Rows that cuBLAS can take.
  struct Matrix {
    Address first;
    std::int64_t stride;
  };

  void add_program(const Step& step);
  void add_linear(const Step& step);
  void add_outer_product(ValueId id);
  void add_matmul(const Step& step);
  void add_batch_of_products(ValueId id);
  void add_each_product(ValueId id);
  void add_host_call(ValueId id);

  Matrix matrix_of(std::span<const Operand> parts, std::uint32_t rows);
  Matrix pack(std::span<const Operand> parts, std::uint32_t rows, std::size_t stride);
  void launch_program(std::size_t scratch_width = 0);
  bool has_valid_constant_indices(ValueId id) const;

  Locator& locator_;
  Upload& upload_;
  StagingBuffer staging_;
  ProgramBuilder program_;
  std::span<const float> inputs_;
  const Code* code_ = nullptr;
  const Plan* plan_ = nullptr;

  std::size_t host_floats_ = 0;
  Address error_ = 0;
  bool error_check_due_ = false;
  std::vector<Command> commands_;
  IdVector<StepId, std::size_t> starts_;  // Of each step's commands, and then their end.
};

}  // namespace copse::detail::cuda
