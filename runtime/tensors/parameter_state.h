#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include <copse/tensor.h>

#include "runtime/support/buffer.h"
#include "runtime/tensors/backward_observer.h"
#include "runtime/tensors/gradient.h"

namespace copse::detail {

/// A copy of a weight, laid out for a product kernel.
struct PackedWeight {
  std::size_t panel_width;
  bool transposed;
  std::uint64_t version;  ///< The parameter's version when it was packed.
  Buffer panels;
};

/// A parameter's copy in a device's memory.
class Replica {
 public:
  virtual ~Replica() = default;

  virtual void read_values(std::span<float> values) = 0;
  /// Moves its gradient into an empty one.
  virtual void hand_over_gradient(Gradient& gradient) = 0;
  virtual void clear_gradient() = 0;
};

/// What all copies of a `Parameter` share. Its first axis counts rows.
///
/// A device that trains it has newer values than the host, and holds its gradient. Those come back
/// when the host asks for them, so the host must `fetch` before it uses `values` or `gradient`.
struct ParameterState {
  ParameterState(std::string parameter_name, const Tensor& value);

  const float* fetch_values();
  Gradient& fetch_gradient();

  void assign(const Tensor& value);
  bool has_gradient() const;
  Tensor dense_gradient();
  void clear_gradient();
  /// Forgets where the gradient came from and what was done to it, as it is about to be emptied.
  void forget_history();

  const std::string name;
  const Shape shape;
  const std::size_t rows;
  const std::size_t width;

  Buffer values;
  std::uint64_t version = 1;  ///< Rises with every change of the values.
  bool frozen = false;
  Gradient gradient;
  int ranks_summed = 1;  ///< Over how many the gradient has been summed.
  bool preconditioned = false;

  std::size_t gates = 1;          ///< How many equal runs of rows a cell treats as separate gates.
  std::weak_ptr<UseLog> use_log;  ///< While someone holds it, backward passes add to it.
  /// If set, the host calls it on any thread once a backward pass has added its last term.
  std::function<void()> on_gradient;

  mutable std::mutex mutex;  ///< Guards the rest, which even threads that only read may change.
  std::list<PackedWeight> packed;
  std::shared_ptr<Replica> newer_values, gradient_holder;  ///< Null while the host has those.
};

}  // namespace copse::detail
