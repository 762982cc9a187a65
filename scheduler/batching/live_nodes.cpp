#include "scheduler/batching/live_nodes.h"

namespace copse::detail {

void LiveNodes::number() const {
  if (numbers_.end_id() < end_) numbers_.resize(end_.index());
  first_number_ = end_number_;
  for_units([&](const Unit& unit) {
    numbers_[unit.node] = end_number_;
    for_outputs(unit, [&](NodeId node, std::uint32_t /*part*/) { numbers_[node] = end_number_; });
    ++end_number_;
  });
  is_numbered_ = true;
}

}  // namespace copse::detail
