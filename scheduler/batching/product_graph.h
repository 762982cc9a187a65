#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tape/signature.h"

namespace copse::detail {

/// Which of a round's products depend on which. Its vertices are signatures, not nodes, so a
/// recurrence is a cycle. Any heavy op counts as a product.
///
/// A tree-LSTM has `leaf -> inner -> inner -> classifier`, with ranks 0, 1 and 2.
class ProductGraph {
 public:
  /// A bit for each product. Beyond `kBits` they share bits, which only costs batching. The last
  /// bit is ignored.
  using Set = std::uint64_t;
  static constexpr std::size_t kBits = 63;

  /// For a new tape.
  void clear() {
    vertices_.clear();
    products_.clear();
  }
  /// For a new round.
  void reset(const SignatureTable& signatures);
  /// Notes a node on which the products `users` depend. Returns its own bit, if it is a product.
  /// It calls nothing.
  [[gnu::always_inline]] Set note(SignatureId signature, Set users) {
    Vertex& vertex = vertices_[signature];
    if (vertex.own == 0) return 0;
    if (vertex.nodes++ == 0) [[unlikely]] {
      vertex.bit = narrow(products_.size() % kBits);
      vertex.own = Set{1} << vertex.bit;
      *products_.extend_within_room(1) = signature;
    }
    users_[vertex.bit] |= users;
    return vertex.own;
  }
  /// Call it once all nodes are noted.
  void find_ranks();

  /// The signatures of the round's products.
  std::span<const SignatureId> products() const { return products_; }
  std::uint32_t node_count(SignatureId product) const { return vertices_[product].nodes; }
  /// Whether one node of a product may depend on another.
  bool is_recurrent(SignatureId product) const {
    const Vertex& vertex = vertices_[product];
    return vertex.nodes > 1 && (users_[vertex.bit] >> vertex.bit & 1U) != 0;
  }
  /// Below `kBits`. Products that depend on each other share a rank; otherwise a product's rank is
  /// above that of every product that it depends on. So it loses nothing by waiting for all lower
  /// ranks.
  std::uint32_t rank(SignatureId product) const { return ranks_[vertices_[product].bit]; }
  /// Whether some recurrence passes through more than one product.
  bool interleaved() const { return interleaved_; }

 private:
  struct Vertex {
    Set own;  ///< Empty unless it is a product.
    std::uint32_t nodes = 0;
    std::uint32_t bit = 0;
  };

  IdVector<SignatureId, Vertex> vertices_;
  FlatArray<SignatureId> products_;
  std::array<Set, kBits> users_{};  // By bit: the products that depend on that one.
  std::array<std::uint32_t, kBits> ranks_{};
  bool interleaved_ = false;
};

}  // namespace copse::detail
