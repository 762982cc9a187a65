#include "devices/cuda/replicas.h"

#include <algorithm>

namespace copse::detail::cuda {

void GpuReplica::hand_over_gradient(Gradient& to) {
  const Buffer dense(gradient.size());
  gradient.read(dense.span());
  if (touched.all()) {
    to.touch_all();
    std::ranges::copy(dense.span(), to.row(0));
  } else {
    to.touch(touched.listed());
    for (const std::size_t row : touched.listed()) {
      std::copy_n(dense.data() + row * width, width, to.row(row));
    }
  }
  clear_gradient();
}

void GpuReplica::clear_gradient() {
  gradient.zero();
  touched.clear();
}

std::shared_ptr<GpuReplica> Replicas::with_values(const Key& parameter) {
  const std::lock_guard lock(mutex_);
  const auto& replica = find(parameter);
  if (replica->version != parameter->values.version()) {
    replica->values.write({parameter->values.fetch(), parameter->values.size()});
    replica->version = parameter->values.version();
  }
  return replica;
}

std::shared_ptr<GpuReplica> Replicas::with_gradient(const Key& parameter) {
  const std::lock_guard lock(mutex_);
  const auto& replica = find(parameter);
  if (parameter->gradient.holder() == replica.get()) return replica;

  if (replica->gradient.size() == 0) {
    replica->gradient = Memory(driver_, parameter->values.size());
    replica->gradient.zero();
  }
  if (Gradient& earlier = parameter->gradient.fetch(); !earlier.touched().empty()) {
    replica->touched = earlier.touched();
    replica->gradient.write(parameter->dense_gradient().values());
    earlier.clear();
  }
  parameter->gradient.set_holder(replica);
  return replica;
}

Address Replicas::rounded_values(const Key& weight) {
  constexpr Factors kFactors{Precision::bfloat16};
  constexpr std::size_t kHeader = 64;  // In floats. It keeps the alignment of an allocation.
  const std::shared_ptr<GpuReplica> replica = with_values(weight);
  const std::lock_guard lock(mutex_);
  if (replica->rounded.size() == 0) {
    Memory memory(driver_, kHeader + weight->rows * kFactors.floats_per_row(weight->width));
    const WeightRounding rounding{replica->values.address(), advance(memory.address(), kHeader),
                                  narrow(weight->values.size()), narrow(weight->width),
                                  narrow(kFactors.stride(weight->width))};
    upload_now(*driver_, kMainStream, memory.address(), std::as_bytes(std::span(&rounding, 1)));
    replica->rounded = std::move(memory);
  }
  if (replica->rounded_version != replica->version) {
    const std::size_t blocks = divide_up(weight->values.size(), WeightRounding::kBlockElements);
    // No plan still reads the old copy, since the change of the values has waited for them all.
    driver_->launch(kMainStream, {Kernel::round_weight, narrow(blocks), Launch::kMostThreads, 0,
                                  replica->rounded.address()});
    replica->rounded_version = replica->version;
  }
  return advance(replica->rounded.address(), kHeader);
}

void Replicas::sweep() {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.parameter.expired(); });
}

const std::shared_ptr<GpuReplica>& Replicas::find(const Key& parameter) {
  Entry& entry = entries_[parameter.get()];
  if (entry.parameter.expired()) {
    entry = {parameter, std::make_shared<GpuReplica>(driver_, *parameter)};
  }
  return entry.replica;
}

}  // namespace copse::detail::cuda
