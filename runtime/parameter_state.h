#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <string>

#include <copse/tensor.h>

#include "runtime/buffer.h"
#include "runtime/gradient.h"

namespace copse::detail {

/// A copy of a weight, laid out for a product kernel.
struct PackedWeight {
  std::size_t panel_width;
  bool transposed;
  std::uint64_t version;  ///< The parameter's version when it was packed.
  Buffer panels;
};

/// What all copies of a `Parameter` share. Its first axis counts rows.
struct ParameterState {
  ParameterState(std::string parameter_name, const Tensor& value);

  const std::string name;
  const Shape shape;
  const std::size_t rows;
  const std::size_t width;

  Buffer values;
  std::uint64_t version = 1;  ///< Rises with every change of `values`.
  bool frozen = false;
  Gradient gradient;

  std::mutex packing;  ///< Guards `packed`, which threads that only evaluate fill on demand.
  std::list<PackedWeight> packed;
};

}  // namespace copse::detail
