#include "devices/cuda/stream_order.h"

#include <algorithm>

namespace copse::detail::cuda {

void StreamOrder::assign(const Plan& plan, std::span<const ExtraEdge> extra) {
  // Time 0 is never, time 1 is what was queued before the plan, and step i is queued at time i + 2.
  const auto time_of = [](StepId id) { return id.index() + 2; };
  Times ends{1};                           // When each stream was last given something.
  std::array<Times, kWorkStreams> seen{};  // How far each stream has waited for each other.
  assignments_.assign(plan.steps.size(), {});
  needs_.assign(plan.steps.size(), ends);
  for (const StepId id : plan.steps.ids()) {
    Times& needs = needs_[id];
    for (; !extra.empty() && extra.front().to == id; extra = extra.subspan(1)) {
      std::uint32_t& need = needs[assignments_[extra.front().from].stream];
      need = std::max(need, time_of(extra.front().from));
    }
    auto& [stream, waits_for] = assignments_[id];
    // Best is a stream that ends with one of the step's predecessors, which saves an event. Failing
    // that, it takes the stream that was given work longest ago.
    stream = narrow(std::ranges::min_element(ends) - ends.begin());
    for (std::uint32_t other = kWorkStreams; other-- > 0;) {
      if (needs[other] > 0 && needs[other] == ends[other]) stream = other;
    }
    for (std::uint32_t other = 0; other < kWorkStreams; ++other) {
      if (other == stream || needs[other] <= seen[stream][other]) continue;
      waits_for.set(other);
      seen[stream][other] = ends[other];
    }
    ends[stream] = time_of(id);
    for (const StepId next : plan.successors_of(plan.steps[id])) needs_[next][stream] = time_of(id);
  }
}

}  // namespace copse::detail::cuda
