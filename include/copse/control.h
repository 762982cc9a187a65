#pragma once

// Control flow that depends on computed values, and keeps batching. See
// docs/guides/control-flow.md.

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <copse/graph.h>

namespace copse {

/// Calls `sample(i)` for each `i` below `count`, as sample `i`, on this thread. One that reads a
/// value of `graph` waits there while the others carry on. Once all are waiting or finished, what
/// they wait for runs as one batch, and they resume in order. Up to 4,096 wait at a time, and
/// fewer if the process runs short of address space or mappings.
///
/// Each has a stack of `ExecutorOptions::sample_stack_bytes`, and must hold no lock that another
/// takes while it reads, nor read in a destructor. If one throws, the others are unwound by an
/// exception of a private type, which they must let pass, and the first one reaches the caller.
void for_each_sample(Graph& graph, Index count, const std::function<void(Index)>& sample);

struct LoopOptions {
  static constexpr Index kUnlimited = std::numeric_limits<Index>::max();

  /// Iteration `j` does not start until all up to `j - parallel_iterations` have finished. It
  /// trades batching for memory, and changes no value.
  Index parallel_iterations = kUnlimited;
  /// The loop ends after this many, whatever its condition says.
  Index maximum_iterations = kUnlimited;
};

/// What a loop carries along: an `Expr`, or a `std::array` or `std::vector` of one or more. Their
/// number, shapes and dtypes must not change.
template <class State>
concept LoopState =
    std::same_as<State, Expr> || std::convertible_to<const State&, std::span<const Expr>>;

namespace detail {

inline std::span<const Expr> values_in(const Expr& state) { return {&state, 1}; }
inline std::span<const Expr> values_in(std::span<const Expr> state) { return state; }

/// Reads a value with one element. Whatever is not zero holds.
bool holds(Expr condition, const char* op, CallSite site);
inline bool holds(bool condition, const char* /*op*/, CallSite /*site*/) { return condition; }

/// Attributes what is recorded to the iterations of a loop.
class Loop {
 public:
  Loop(const char* op, std::span<const Expr> state, const LoopOptions& options);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  /// Returns false, and begins none, once `maximum_iterations` have run.
  bool begin_iteration();
  void check(std::span<const Expr> state) const;

 private:
  const char* op_;
  LoopOptions options_;
  Recorder& recorder_;
  std::vector<TensorType> types_;
  Index begun_ = 0;
  // The recorder's ids for the iteration around this loop, and for this loop's first, if any.
  std::uint32_t enclosing_;
  std::uint32_t first_iteration_ = UINT32_MAX;
  bool was_lent_;
};

}  // namespace detail

/// For `i` from 0, while `condition(i, state)` holds, sets `state = body(i, state)`. The condition
/// returns a `bool`, or an `Expr` with one element, which is then read.
///
/// Recording an iteration runs nothing: each op runs when it is needed and its own inputs are
/// ready, whatever iteration it is in.
template <LoopState State, class Condition, class Body>
State while_loop(const Condition& condition, const Body& body, State state,
                 const LoopOptions& options = {}, CallSite site = {}) {
  detail::Loop loop("while_loop", detail::values_in(state), options);
  for (Index i = 0; loop.begin_iteration() &&
                    detail::holds(condition(i, std::as_const(state)), "while_loop", site);
       ++i) {
    state = body(i, std::as_const(state));
    loop.check(detail::values_in(state));
  }
  return state;
}

/// Sets `state = body(state, item)` for each of `items`, and returns the state after each.
template <LoopState State, class Body, class Items>
std::vector<State> scan(const Body& body, const Items& items, State state,
                        const LoopOptions& options = {}) {
  detail::Loop loop("scan", detail::values_in(state), options);
  std::vector<State> states;
  for (const auto& item : items) {
    if (!loop.begin_iteration()) break;
    state = body(std::as_const(state), item);
    loop.check(detail::values_in(state));
    states.push_back(state);
  }
  return states;
}

/// Reads `condition`, which has one element, and returns what one of the two functions does. The
/// other is never called. To choose without waiting for a value, use `where`.
template <class Then, class Otherwise>
auto cond(Expr condition, const Then& then, const Otherwise& otherwise, CallSite site = {}) {
  return detail::holds(condition, "cond", site) ? then() : otherwise();
}

}  // namespace copse
