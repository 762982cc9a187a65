#pragma once

// How well a model batched, why not better, and what to change. See docs/guides/profiling.md.

#include <array>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <copse/expr.h>

namespace copse {

namespace detail {
struct TraceLog;
}

/// What an executor keeps track of. Times of kernels and pictures need `trace`.
enum class Profiling { off, counters, trace };

/// While one lives, what its graph records is profiled under `name`, within any scope around it.
/// The graph must outlive it.
class Scope {
 public:
  Scope(Graph& graph, std::string_view name);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  detail::Recorder& recorder_;
  std::uint32_t outer_;
};

/// Gives `x` a text, such as a word, for the pictures of a trace. Without one, it does nothing.
void annotate(Expr x, std::string_view text);

/// One op as the user wrote it, with all its parts and their gradients, or one scope. A bucket
/// counts for the op and the scope of its first node.
struct PartProfile {
  std::string name;
  Index nodes = 0;    ///< Distinct ones that ran.
  Index buckets = 0;  ///< The batches that they formed.
  /// Nodes that ran alone because no other had their shapes, attributes and parameters.
  Index alone_unmatched = 0;
  /// Nodes that ran alone because the policy put all their matches before or after them.
  Index alone_out_of_step = 0;
  double flops = 0;
  double seconds = 0;  ///< A fused kernel's time is shared out by estimate.
};

/// The figures of the forward passes, of the backward passes, or of both.
struct PassProfile {
  static constexpr std::size_t kBins = 12;

  Index kernels = 0;  ///< Steps of any kind.
  Index rows = 0;     ///< Of all steps, a row being one node of each of a step's ops.
  /// Element i counts the steps with from 2^i rows to below twice that. The last has all the rest.
  std::array<Index, kBins> rows_histogram{};

  Index matmul_kernels = 0;  ///< Batched products.
  /// No policy can do with fewer products, though none may be able to reach this.
  Index matmul_lower_bound = 0;
  double flops = 0;  ///< Of the products.

  Index gathers = 0;         ///< Operands whose rows were read through an index list.
  Index bytes_gathered = 0;  ///< Through those, and through the lists of sums.
  Index bytes_copied = 0;    ///< By kernels that only move data.
  Index peak_bytes = 0;      ///< The most that one graph's values and scratch have needed.

  double kernel_seconds = 0;         ///< Summed over threads.
  double critical_path_seconds = 0;  ///< Of the longest chain of kernels in each evaluation.
  /// The share that kernels took of the time of the threads in use, while any ran.
  double utilisation = 0;

  std::vector<PartProfile> ops, scopes;
};

/// A reason why a run took longer than its necessary work, and what to do about it.
struct Finding {
  enum class Cause {
    shapes,
    weights,
    reads,
    window,
    policy,
    serial,
    overhead,
    cells,
    table,
    recomputed,
    kept,
    repeats
  };

  Cause cause;
  double cost;        ///< Its share of the estimated time. Those of two findings may overlap.
  std::string place;  ///< A scope, a source location or both. It may be empty.
  std::string explanation;
  std::string suggestion;  ///< Empty if no known cure would gain.
  double speedup = 1;      ///< How many times as fast the cure would make the run, by estimate.
};

/// Where the whole time went, by estimate. The shares add up to 1, unless nothing has run.
struct TimeShares {
  double necessary = 0;  ///< The model's own work, as if all its steps were large.
  double recording = 0;
  double planning = 0;
  double small_steps = 0;    ///< Launching steps, and reading weights for only a few rows.
  double idle_threads = 0;   ///< Threads in use that had no step to share.
  double data_movement = 0;  ///< Loads, stores and copies, and memory that overflows the cache.
  double needless = 0;       ///< Work done before, or on rows of a table that nothing reads.
  double updates = 0;        ///< Optimizers' steps.
  /// What the clock saw of recording and planning, far beyond their estimate: the caller's own
  /// code, waiting, or a cold start. No other figure of the estimate varies from run to run.
  double unexplained = 0;
};

/// What takes the most time.
enum class TimeBound {
  arithmetic,   ///< The model's own work.
  memory,       ///< Moving data, and updates.
  front_end,    ///< Recording and planning.
  parallelism,  ///< Too little work at once: small steps and idle threads.
};

/// What an executor has done since it was made or its profile was reset. It is a copy, which may
/// outlive the executor.
struct Profile : PassProfile {
  /// Summed over threads that have graphs of their own.
  struct Seconds {
    double record = 0;   ///< From a graph's first operation on, so with the caller's own code.
    double plan = 0;     ///< All the rewriting passes.
    double execute = 0;  ///< Kernels, and optimizers' steps. On a GPU, queueing them.

    double total() const { return record + plan + execute; }
  };

  Index evaluations = 0;
  Index recorded_ops = 0;
  Index repeated_ops = 0;    ///< Those that took the value of an identical one.
  Index recomputed_ops = 0;  ///< Those that ran again, because their value had not been stored.

  // These are zero on the CPU.
  Index launches = 0;      ///< Kernels and cuBLAS calls that evaluations queued on the GPU.
  Index uploads = 0;       ///< Their copies to the GPU, but for those of parameters.
  Index host_kernels = 0;  ///< Steps that ran on the host: custom ops and decompositions.

  /// The share of the whole time that the necessary work takes: `shares.necessary`.
  double efficiency = 0;
  /// The plans' estimated work over their critical paths: how many cores they could keep busy.
  double parallelism = 0;

  Seconds seconds;
  PassProfile forward, backward;
  /// Those with a cure first, and then by cost. Those under a tenth are left out.
  std::vector<Finding> findings;
  std::shared_ptr<const detail::TraceLog> trace;  ///< Null unless it was traced.
  /// The precision of products by a weight and what runs them, such as "bfloat16 on AMX".
  std::string product_kernel;

  TimeShares shares;
  TimeBound bound = TimeBound::arithmetic;
  /// What the counts predict for `seconds.total()` on a reference processor. It is the same in
  /// every run, and so shows a change that is smaller than the clock's noise.
  double estimated_seconds = 0;
  double threads_used = 0;  ///< The mean for the plans, weighted by their estimated time.
  /// The products' flops, over those that the threads in use could have done in `seconds.total()`
  /// at the measured peak of one. It is 0 on a GPU.
  double share_of_peak = 0;
};

/// Prints a report of at most 100 columns.
std::ostream& operator<<(std::ostream& out, const Profile& profile);
/// One object, with the keys that the members above have.
std::string to_json(const Profile& profile);
/// Reads what `to_json` of this or an earlier release wrote. The result has no trace.
Profile profile_from_json(std::string_view json);
/// What a change did, as a report of at most 100 columns. Both runs should do the same job.
std::string compare_profiles(const Profile& before, const Profile& after);

/// One point of a sweep over batch sizes.
struct SweepPoint {
  std::string series;  ///< Such as a policy's name.
  Index batch;
  double samples_per_second;
  Index matmul_kernels;
  double efficiency;
};

struct ReportOptions {
  std::string title = "Copse profile";
  std::vector<SweepPoint> sweep;
  std::optional<Profile> before =
      std::nullopt;  ///< An earlier profile of the same job, to compare with.
};

/// A page that needs no other file and no network. It has pictures if the profile was traced.
std::string to_html(const Profile& profile, const ReportOptions& options = {});

// These throw unless the profile was traced. Their size is bounded, and they say what they left
// out.

/// For Perfetto or chrome://tracing, with a track per thread and per stream.
std::string to_chrome_trace(const Profile& profile);
/// For Graphviz: the start of one large evaluation, before and after rewriting, coloured by bucket.
std::string to_dot(const Profile& profile);

}  // namespace copse
