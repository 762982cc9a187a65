#pragma once

#include <span>
#include <vector>

#include "devices/cuda/lowering/deliveries.h"
#include "devices/cuda/stream_order.h"

namespace copse::detail::cuda {

/// Spares products the launch that would lay out their bias. The first step to read such a product
/// adds the bias in place, and any other readers wait for that step.
class LateBiases {
 public:
  struct Addition {
    StepId step;
    ValueId product;
  };

  /// `deliveries` have been found for the same plan.
  void find(const Code& code, const Plan& plan, const Deliveries& deliveries);

  /// For a product of the plan.
  bool is_late(ValueId product) const { return adders_[product] != kNone; }
  /// Those that a step makes.
  std::span<const Addition> additions_by(StepId step) const;
  /// From each adding step to the later readers of its products.
  std::span<const ExtraEdge> edges() const { return edges_; }

 private:
  void note_reader(const Code& code, const Plan& plan, StepId reader);

  // A product is unread from its own step up to its first reader. It then has an adder or none.
  IdVector<ValueId, bool> is_unread_;
  IdVector<ValueId, StepId> adders_;
  std::vector<ValueId> products_;  // Those that have had an entry in the two.
  std::vector<Addition> additions_;
  std::vector<ExtraEdge> edges_;
};

}  // namespace copse::detail::cuda
