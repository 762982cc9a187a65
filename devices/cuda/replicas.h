#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "devices/cuda/factors.h"
#include "devices/cuda/memory.h"
#include "runtime/tensors/parameter_state.h"

namespace copse::detail::cuda {

/// A parameter on the GPU. Its gradient has room for every row, and is zero where none is touched.
struct GpuReplica final : Replica {
  GpuReplica(const std::shared_ptr<Driver>& driver, const ParameterState& parameter)
      : values(driver, parameter.values.size()), touched(parameter.rows), width(parameter.width) {}

  void read_values(std::span<float> to) override { values.read(to); }
  void hand_over_gradient(Gradient& to) override;
  void clear_gradient() override;

  Memory values;
  std::uint64_t version = 0;  ///< The parameter's, when it had these values.
  /// Its `WeightRounding`, and then the values as bfloat16. Empty unless a product has used them.
  Memory rounded;
  std::uint64_t rounded_version = 0;
  Memory gradient;  ///< Empty until there is one.
  TouchedRows touched;
  std::size_t width;
};

/// The parameters that one executor has used on its GPU. All members are thread-safe.
class Replicas {
 public:
  using Key = std::shared_ptr<ParameterState>;

  explicit Replicas(std::shared_ptr<Driver> driver) : driver_(std::move(driver)) {}

  // These bring the parameter's current values, or its gradient, to the GPU if they are elsewhere.
  std::shared_ptr<GpuReplica> with_values(const Key& parameter);
  std::shared_ptr<GpuReplica> with_gradient(const Key& parameter);
  /// Where a weight's current values are as bfloat16 `Factors`, for the plans that begin from now
  /// on. It rounds them once for each version. The weight is not empty.
  Address rounded_values(const Key& weight);

  /// Frees the replicas of parameters that no longer exist.
  void sweep();

 private:
  struct Entry {
    std::weak_ptr<ParameterState> parameter;
    std::shared_ptr<GpuReplica> replica;
  };

  const std::shared_ptr<GpuReplica>& find(const Key& parameter);

  std::shared_ptr<Driver> driver_;
  std::mutex mutex_;
  std::unordered_map<const ParameterState*, Entry> entries_;
};

}  // namespace copse::detail::cuda
