#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "devices/cuda/factors.h"
#include "devices/cuda/kernels/launches.h"
#include "runtime/ir/plan.h"
#include "runtime/support/buffer.h"

namespace copse::detail::cuda {

/// A block loses nothing by taking rows of up to this many floats whole.
constexpr std::uint32_t kWidestWholeRow = 8192;

/// Whether some operands, side by side, are consecutive rows of one value.
inline bool is_matrix(std::span<const Operand> parts) {
  return parts.size() == 1 && parts[0].kind == Operand::Kind::view;
}

/// Whether a step is a program of such short rows. Only those take over work from products.
bool is_narrow_program(const Code& code, const Plan& plan, const Step& step);

/// Spares products the launch that would pack their input. If programs of the plan make all of a
/// product's input, each *delivers* its rows: it copies them to their places in the packed matrix.
class Deliveries {
 public:
  explicit Deliveries(Factors factors) : factors_(factors) {}

  Factors factors() const { return factors_; }
  /// Whether cuBLAS can read these operands where they are.
  bool needs_no_packing(std::span<const Operand> parts) const {
    return is_matrix(parts) && !factors_.are_rounded();
  }

  void find(const Code& code, const Plan& plan);

  /// The room that all the packed matrices take. Each has its own, since it fills up over many
  /// steps.
  std::size_t floats() const { return floats_; }
  /// Where in that room a step's input is, if it is delivered.
  std::optional<std::size_t> input_of(StepId product) const { return inputs_[product]; }
  /// For each row of a value of the plan, where its deliveries start in `all`, and then their end.
  /// Empty if it has none.
  std::span<const std::uint32_t> starts_of(ValueId value, std::uint32_t rows) const;
  /// Their addresses count bytes from the start of the room.
  std::span<const Delivery> all() const { return deliveries_; }

 private:
  void list_sources(const Code& code, const Plan& plan);
  bool try_counting(const Code& code, ValueId product);

  Factors factors_;
  std::size_t floats_ = 0;
  IdVector<StepId, std::optional<std::size_t>> inputs_;
  std::vector<ValueId> sources_;                 // The values that could be delivered.
  IdVector<ValueId, std::uint32_t> first_rows_;  // Of those, in `starts_`. Otherwise `kNone`.
  std::vector<std::uint32_t> starts_;
  std::vector<Delivery> deliveries_;
};

}  // namespace copse::detail::cuda
