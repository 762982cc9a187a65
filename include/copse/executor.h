#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include <copse/device.h>
#include <copse/graph.h>
#include <copse/log.h>
#include <copse/profile.h>

namespace copse {

namespace detail {
struct Access;
class ExecutorState;
}  // namespace detail

/// Which nodes run together. On the CPU it changes the speed, and no bit of any value but a
/// gradient.
enum class Policy {
  automatic,  ///< Aims at the fewest products: work outside a recurrence runs once.
  depth,      ///< Matching nodes at the same depth.
  agenda,     ///< Of the nodes that are ready, the kind with the lowest mean depth.
  none,       ///< One kernel per node, with no fusion and no repeat elimination.
};

/// A kernel's start or end.
struct StepEvent {
  Index step;           ///< Its number in `Graph::explain`.
  std::string_view op;  ///< The first if it fuses several, or "cell". The text never expires.
  Index rows;           ///< How many nodes each of its ops stands for.
  bool finished;
};

struct ExecutorOptions {
  int threads = 0;  ///< The most to use, the caller's included. 0 means every usable core.
  DeviceKind device = DeviceKind::cpu;
  KernelSet kernels = KernelSet::best;
  CudaOptions cuda;

  Policy policy = Policy::automatic;
  bool fusion = true;  ///< Run chains of row-wise ops as one kernel, and slices as none.
  bool dedup = true;   ///< Run identical nodes once.

  /// An evaluation that would take one graph's values and its scratch beyond this many bytes throws
  /// instead. Parameters, their gradients and the recorded ops do not count.
  std::size_t memory_limit = SIZE_MAX;
  /// The stack of a request, or of a function of `for_each_sample`. The library's own frames come
  /// on top. Only the pages in use take memory. Overrunning it is a crash, as on a thread.
  std::size_t sample_stack_bytes = std::size_t{8} << 20U;
  std::uint64_t seed = 0;  ///< For dropout.
  /// Throw at the first op that yields a NaN or an infinity, naming it and its sample. Slow.
  /// An op may pass on a minus infinity that it was given, as from a mask.
  bool check_finite = false;

  Profiling profiling = Profiling::counters;
  LogOptions log;
  /// Called around each kernel, on any thread and from several at once. What it throws cancels the
  /// evaluation and reaches the caller. On a GPU, it is called around the queueing of each.
  std::function<void(const StepEvent&)> on_step;

  Precision precision = Precision::float32;
  /// Let a small graph with the same ops as a recent one take that one's plan.
  bool reuse_plans = true;
};

/// Plans and runs graphs. It holds the threads and the memory that graphs reuse, so keep one for
/// long. It must outlive its graphs and their handles.
///
/// All members are thread-safe, and threads with graphs of their own may share one executor.
class Executor {
 public:
  /// Throws if the device or the kernels are not available.
  explicit Executor(ExecutorOptions options = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// As given, but with the number of threads and the kernels that are really used.
  const ExecutorOptions& options() const;

  /// Of all its graphs and optimizers.
  Profile profile() const;
  void reset_profile();

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::ExecutorState> state_;
};

}  // namespace copse
