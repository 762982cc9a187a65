#pragma once

#include <span>

#include "runtime/tensors/gradient.h"

namespace copse::detail {

/// A parameter's copy in a device's memory. A device that trains the parameter has newer values
/// than the host and holds its gradient; the host gets them back through this interface.
class Replica {
 public:
  virtual ~Replica() = default;

  virtual void read_values(std::span<float> values) = 0;
  /// Moves the replica's gradient into `gradient`, which is empty.
  virtual void hand_over_gradient(Gradient& gradient) = 0;
  virtual void clear_gradient() = 0;
};

}  // namespace copse::detail
