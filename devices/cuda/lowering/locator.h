#pragma once

#include <vector>

#include "devices/cuda/replicas.h"
#include "devices/cuda/upload.h"
#include "runtime/ir/executable.h"
#include "runtime/support/flat_map.h"

namespace copse::detail::cuda {

/// Knows where a graph's values are on the GPU, and turns operands into addresses. Index lists, and
/// the inputs that a plan reads, go into its upload.
class Locator {
 public:
  Locator(Replicas& replicas, Upload& upload) : replicas_(replicas), upload_(upload) {}

  /// Places a plan's values, and brings the parameters that it reads to the GPU. Call it each time
  /// the upload has been cleared.
  void bind(const Executable& executable, Address kept, Address temporaries);

  /// For a lists operand, the result lists the terms of all rows.
  Rows rows(const Operand& operand, std::uint32_t rows);
  Rows result(ValueId id) { return rows(code_->whole(id), (*code_)[id].rows); }
  /// Where some floats are that are not in scratch.
  Address address(Ref ref, std::size_t floats) {
    const Place& place = places_[ref.value];
    if (place.kind == Place::Kind::ragged) return advance(place.base, code_->offset(ref));
    if (place.kind == Place::Kind::stored) {
      return advance(executable_->bindings.stored[ref.row].address, ref.column);
    }
    const std::size_t offset = std::size_t{ref.row} * place.stride + ref.column;
    return place.kind == Place::Kind::input ? upload_input(offset, floats)
                                            : advance(place.base, offset);
  }
  /// The start of a value that is not in scratch.
  Address address(ValueId id) const { return places_[id].base; }

  Address weight(ValueId product) const;
  Address rounded_weight(ValueId product) const {
    return replicas_.rounded_values(parameter_of(product));
  }
  /// The start of the gradient that an accumulation adds to.
  Address gradient(ValueId accumulation) const;
  /// Likewise, but the address of each row that it adds to.
  Rows gradient_rows(ValueId accumulation);
  /// Counts all the rows that the plan adds to as touched. Call it once the plan is sure to run.
  void touch_gradients() const;

 private:
  struct Place {
    enum class Kind : std::uint8_t { strided, ragged, scratch, input, stored };

    Address base = 0;  ///< In scratch, a number of floats.
    std::uint32_t stride = 0;
    Kind kind = Kind::strided;
  };

  /// What one row of an operand, or one term of a list, reads.
  struct Stretch {
    Ref start;
    std::uint32_t floats;
  };

  const Replicas::Key& parameter_of(ValueId id) const {
    return executable_->bindings.parameter((*code_)[id]);
  }
  bool needs_list(const Operand& operand) const;
  Address upload_input(std::size_t offset, std::size_t floats);
  Address upload_list(const Operand& operand, std::uint32_t rows);

  Replicas& replicas_;
  Upload& upload_;
  const Executable* executable_ = nullptr;
  const Code* code_ = nullptr;
  IdVector<ValueId, Place> places_;
  FlatArray<Address> list_;
  FlatArray<Stretch> stretches_;

  // What the upload holds already, so that nothing goes up twice.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, Address> inputs_;
  FlatMap<std::pair<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t>, Address> lists_;
};

}  // namespace copse::detail::cuda
