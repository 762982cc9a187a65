#pragma once

#include <variant>
#include <vector>

#include "devices/cuda/lowering/late_biases.h"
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
/// A product by a weight is a call of cuBLAS. A launch comes first that packs its input and copies
/// its bias to every row of the result, unless `Deliveries` and `LateBiases` have left both to
/// other steps. Any other step takes one launch.
class Lowering {
 public:
  Lowering(Locator& locator, Upload& upload, const Deliveries& deliveries,
           const LateBiases& late_biases)
      : locator_(locator),
        upload_(upload),
        deliveries_(deliveries),
        late_biases_(late_biases),
        program_(locator, upload, staging_) {}

  /// The locator must have been bound to the plan, and its deliveries and late biases found.
  /// `delivered` is the room for the former.
  void begin(const Executable& executable, Address delivered);
  /// Call it for each step in order. Returns how many floats of `staging` the step needs.
  std::size_t add_step(StepId id, Address staging);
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
    std::int64_t stride;  ///< In elements.
  };

  void add_program(StepId id);
  void add_delivery(ValueId id);
  void add_linear(StepId step_id);
  void add_outer_product(ValueId id);
  void add_matmul(StepId step_id);
  void add_batch_of_products(ValueId id);
  void add_each_product(ValueId id);
  void add_host_call(ValueId id);

  Matrix matrix_of(std::span<const Operand> parts, std::uint32_t rows);
  Matrix pack(std::span<const Operand> parts, std::uint32_t rows, std::size_t stride,
              Factors factors = {});
  void launch_program(std::size_t scratch_width = 0);
  bool has_valid_constant_indices(ValueId id) const;

  Locator& locator_;
  Upload& upload_;
  const Deliveries& deliveries_;
  const LateBiases& late_biases_;
  const Factors factors_ = deliveries_.factors();
  StagingBuffer staging_;
  ProgramBuilder program_;
  std::span<const float> inputs_;
  const Code* code_ = nullptr;
  const Plan* plan_ = nullptr;

  std::size_t host_floats_ = 0;
  Address error_ = 0, delivered_ = 0;
  Address delivery_list_ = 0;  // In the upload.
  bool error_check_due_ = false;
  std::vector<Command> commands_;
  IdVector<StepId, std::size_t> starts_;  // Of each step's commands, and then their end.
};

}  // namespace copse::detail::cuda
