#include "scheduler/batching/product_graph.h"

#include <algorithm>

namespace copse::detail {

void ProductGraph::reset(const SignatureTable& signatures) {
  for (const SignatureId product : products_) vertices_[product].nodes = 0;
  products_.clear();
  while (vertices_.size() < signatures.size()) {
    // Any bit will do to mark a product, until `note` gives it its own.
    vertices_.push_back({is_heavy(signatures[vertices_.end_id()].op) ? 1U : 0U});
  }
  products_.make_room(vertices_.size());  // `note` appends with no check.
  users_.fill(0);
}

// In the transitive closure, a product depends on everything that its dependencies do. So the
// number of others that it depends on serves as its rank.
void ProductGraph::find_ranks() {
  const auto contains = [](Set set, std::size_t bit) { return (set >> bit & 1U) != 0; };
  const std::size_t bits = std::min(products_.size(), kBits);
  std::array<Set, kBits> closure = users_;
  for (std::size_t via = 0; via < bits; ++via) {
    for (std::size_t bit = 0; bit < bits; ++bit) {
      if (contains(closure[bit], via)) closure[bit] |= closure[via];
    }
  }
  interleaved_ = products_.size() > kBits;
  for (std::size_t bit = 0; bit < bits; ++bit) {
    ranks_[bit] = 0;
    for (std::size_t other = 0; other < bits; ++other) {
      if (other == bit || !contains(closure[other], bit)) continue;
      ++ranks_[bit];
      interleaved_ |= contains(closure[bit], other);
    }
  }
}

}  // namespace copse::detail
