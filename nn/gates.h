#pragma once

#include <cstddef>

#include "runtime/tensors/parameter_state.h"

namespace copse::detail {

/// How many equal runs of a weight's rows are separate gates. A cell attaches this to its weights,
/// and K-FAC gives each gate a factor of its own.
struct Gates {
  static Gates& of(ParameterState& weight) { return weight.attachments.get<Gates>(); }

  std::size_t count = 1;
};

}  // namespace copse::detail
