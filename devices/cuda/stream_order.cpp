#include "devices/cuda/stream_order.h"

#include <algorithm>

namespace copse::detail::cuda {

// Time 1 is what was queued before the plan, and step i is queued at time i + 2.
void StreamOrder::deal(const Plan& plan) {
  Progress ends{1};
  std::array<Progress, kWorkStreams> seen{};
  turns_.assign(plan.steps.size(), {});
  needs_.assign(plan.steps.size(), ends);
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Progress& needs = needs_[id];
    Turn& turn = turns_[id];
    // It continues a stream that ends with one of its predecessors, or takes the longest idle.
    turn.stream = narrow(std::ranges::min_element(ends) - ends.begin());
    for (Stream stream = kWorkStreams; stream-- > 0;) {
      if (needs[stream] > 0 && needs[stream] == ends[stream]) turn.stream = stream;
    }
    for (Stream other = 0; other < kWorkStreams; ++other) {
      if (other == turn.stream || needs[other] <= seen[turn.stream][other]) continue;
      turn.waits_for.set(other);
      seen[turn.stream][other] = ends[other];
    }
    ends[turn.stream] = id + 2;
    for (const StepId next : plan.successors_of(plan.steps[id])) needs_[next][turn.stream] = id + 2;
  }
}

}  // namespace copse::detail::cuda
