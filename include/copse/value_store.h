#pragma once

// Values that outlive their graphs. See docs/guides/search.md.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <copse/executor.h>
#include <copse/fold.h>

namespace copse {

namespace detail {
class Store;
}

struct StoreStats {
  Index hits = 0, misses = 0;  ///< Of `find`.
  Index evictions = 0;         ///< Values that made way for others, or were too large to keep.
  Index invalidations = 0;     ///< How often a change of weights has emptied it.
  Index values = 0;            ///< That it holds now.
  std::size_t bytes = 0;       ///< That count against its capacity now.
};

/// Keeps computed values on an executor's device, under the application's own ids, so that later
/// graphs need not compute them again. No gradient flows through it.
///
/// It serves only that executor's graphs. It empties itself when a parameter that its values were
/// computed from has changed. All members are thread-safe, and a copy refers to the same store.
class ValueStore {
 public:
  using Key = std::uint64_t;

  /// `capacity` is in bytes, for the values and their index together. Beyond it, those that have
  /// not been found lately are evicted.
  ValueStore(Executor& executor, std::size_t capacity);

  /// The value that was kept under `key`, as a constant of `graph` that is read in place. It also
  /// finds what this graph is about to keep.
  std::optional<Expr> find(Graph& graph, Key key);
  /// Has the graph's next evaluation compute `value` too, and keep it in place of any other under
  /// `key`. One that has been computed is kept at once. Returns it cut off from gradients, as
  /// `find` would.
  Expr keep(Key key, Expr value);

  /// Also drops what graphs are about to keep.
  void clear();
  StoreStats stats() const;

 private:
  std::shared_ptr<detail::Store> state_;
};

/// Folds a tree into an `Expr` for each node, which `store` keeps under `key_of(node)`. It does not
/// descend into a node that it finds there, and so folds a shared subtree only once.
template <class Node, class Children, class KeyOf, class Combine>
Expr fold(Graph& graph, ValueStore& store, const Node& root, Children children, KeyOf key_of,
          Combine combine) {
  return detail::fold_unless_known<Expr>(
      root, children,
      [&](const Node& node, std::span<Expr> results) {
        return store.keep(std::invoke(key_of, node), std::invoke(combine, node, results));
      },
      [&](const Node& node) { return store.find(graph, std::invoke(key_of, node)); });
}

}  // namespace copse
