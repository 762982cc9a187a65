#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/batching/live_nodes.h"

namespace copse::detail {

/// Which products of a round depend on which. A key is a product's signature, and any other
/// heavy op counts as a product.
class ProductKeys {
 public:
  using KeySet = Round::Tags;
  static constexpr std::size_t kRanks = 63;

  void reset(std::span<const Signature> signatures);
  /// Notes a node on which products with the keys `users` depend, and returns its own key, if any.
  KeySet note(SignatureId signature, KeySet users) {
    Key& key = keys_[signature];
    if (!key.is_product) return 0;
    if (key.nodes++ == 0) {
      key.bit = narrow(present_.size() % kRanks);
      present_.push_back(signature);
    }
    users_[key.bit] |= users;
    return KeySet{1} << key.bit;
  }
  /// Call it once all nodes are noted.
  void rank_keys();

  /// Below `kRanks`. Keys that depend on each other share a rank; otherwise a key's rank is above
  /// that of every key it depends on. So a key loses nothing by waiting for all lower ranks.
  std::uint32_t rank(SignatureId key) const { return ranks_[keys_[key].bit]; }
  /// Whether some recurrence passes through more than one key.
  bool interleaved() const { return interleaved_; }

  /// Finds for each key the most nodes that it has on one path: no schedule has fewer buckets.
  /// Returns the total. Beyond the largest few recurrent keys, it settles for 1 each.
  std::size_t find_bounds(const Round& round);
  std::uint32_t bound(SignatureId key) const { return keys_[key].bound; }

 private:
  static constexpr std::size_t kKeysPerSweep = 4;
  static constexpr std::size_t kMostBoundedKeys = 16;
  /// Floats, whose maximum is one vector instruction everywhere. Beyond 2^24 they stop counting.
  using Counts = std::array<float, kKeysPerSweep>;

  struct Key {
    bool is_product = false;
    std::uint32_t nodes = 0;
    std::uint32_t bit = 0;  ///< Its place in a `KeySet`. Keys beyond `kRanks` share places.
    std::uint32_t bound = 1;
  };

  void count_on_paths(const Round& round, std::span<const SignatureId> counted);

  std::vector<Key> keys_;  // Per signature.
  std::vector<SignatureId> present_;
  std::array<KeySet, kRanks> users_{};
  std::array<std::uint32_t, kRanks> ranks_{};
  bool interleaved_ = false;

  std::vector<Counts> counts_, increments_;
};

}  // namespace copse::detail
