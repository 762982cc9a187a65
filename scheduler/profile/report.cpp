#include <ostream>

#include <fmt/format.h>

#include <copse/profile.h>

namespace copse {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
double ratio(Index part, Index whole) {
  return ratio(static_cast<double>(part), static_cast<double>(whole));
}

std::string why_alone(const OpProfile& op) {
  std::vector<std::string> reasons;
  if (op.alone_unmatched > 0) {
    reasons.push_back(fmt::format("{} with no node like it", op.alone_unmatched));
  }
  if (op.alone_out_of_step > 0) {
    reasons.push_back(fmt::format("{} out of step with its like", op.alone_out_of_step));
  }
  return reasons.empty() ? "" : fmt::format("  {}", fmt::join(reasons, ", "));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  constexpr Index kMebibyte = 1 << 20;
  const Profile::Seconds& seconds = profile.seconds;
  const auto phase = [&](const char* name, double time) {
    return fmt::format("{} {:.1f} ms ({:.0f}%)", name, 1e3 * time,
                       100 * ratio(time, seconds.total()));
  };
  out << fmt::format("operations  {} recorded, {} repeats left out, {} recomputed\n",
                     profile.recorded_ops, profile.repeated_ops, profile.recomputed_ops)
      << fmt::format("kernels     {} in {} evaluations, {:.1f} operations each\n", profile.kernels,
                     profile.evaluations, ratio(profile.recorded_ops, profile.kernels))
      << fmt::format("products    {} against a lower bound of {}, {:.1f} GFLOP/s overall\n",
                     profile.matmul_kernels, profile.matmul_lower_bound,
                     ratio(profile.flops, seconds.total()) / 1e9)
      << fmt::format("memory      {:.1f} MiB at the peak, {:.1f} MiB copied, {} gathers\n",
                     ratio(profile.peak_bytes, kMebibyte), ratio(profile.bytes_copied, kMebibyte),
                     profile.gathers)
      << fmt::format("time        {}, {}, {}\n", phase("record", seconds.record),
                     phase("plan", seconds.plan), phase("execute", seconds.execute))
      << fmt::format("parallelism {:.1f} (work over critical path)\n", profile.parallelism);
  if (profile.ops.empty()) return out;

  out << fmt::format("\n{:<14}{:>10}{:>9}{:>10}  ran alone\n", "op", "nodes", "buckets", "each");
  for (const OpProfile& op : profile.ops) {
    out << fmt::format("{:<14}{:>10}{:>9}{:>10.1f}{}\n", op.name, op.nodes, op.buckets,
                       ratio(op.nodes, op.buckets), why_alone(op));
  }
  return out;
}

}  // namespace copse
