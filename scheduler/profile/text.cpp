#include <algorithm>
#include <cmath>
#include <ostream>
#include <sstream>

#include <fmt/ranges.h>

#include "scheduler/profile/finished_round.h"
#include "scheduler/profile/labels.h"

namespace copse {
namespace {

using detail::kShareLabels;
using detail::ratio;

constexpr std::size_t kColumns = 100, kMostParts = 12, kNameColumns = 26;
constexpr double kMebibyte = 1 << 20;

/// A user's name must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

std::string wrapped(const std::string& text, std::string line) {
  const std::size_t indent = line.size();
  std::string lines;
  std::istringstream words(printable(text));
  for (std::string word; words >> word;) {
    word = detail::shortened(word, kColumns - indent - 1);
    if (line.size() + 1 + word.size() > kColumns) {
      lines += std::exchange(line, std::string(indent, ' ')) + '\n';
    }
    line += ' ' + word;
  }
  return lines + line + '\n';
}

std::string describe(const Finding& finding) {
  return (finding.place.empty() ? "" : "At " + finding.place + ": ") + finding.explanation;
}

std::string name_of_bound(const Profile& profile) {
  return detail::label(detail::kBoundNames, profile.bound);
}

/// Whole percentages that add up to 100, by giving the largest remainders one more.
std::array<int, kShareLabels.size()> percentages(const TimeShares& shares) {
  std::array<int, kShareLabels.size()> whole{};
  std::array<double, kShareLabels.size()> rest{};
  double missing = 0;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const double percent = 100 * std::clamp(shares.*kShareLabels[i].share, 0.0, 1.0);
    whole[i] = static_cast<int>(percent);
    missing += rest[i] = percent - whole[i];
  }
  for (auto count = std::lround(missing); count > 0; --count) {
    const auto most = std::ranges::max_element(rest);
    *most = 0;
    ++whole[most - rest.begin()];
  }
  return whole;
}

void print_shares(std::ostream& out, const Profile& profile) {
  out << fmt::format("efficiency  {:.0f}%, bound by {}\n", 100 * profile.efficiency,
                     name_of_bound(profile));
  const auto percent = percentages(profile.shares);
  for (std::size_t i = 0; i < percent.size(); ++i) {
    if (percent[i] == 0) continue;
    out << fmt::format("{:>10}% {:<14}{}\n", percent[i], kShareLabels[i].name,
                       kShareLabels[i].meaning);
  }
}

void print_findings(std::ostream& out, const Profile& profile) {
  if (profile.findings.empty()) out << "findings    none\n";
  for (const Finding& finding : profile.findings) {
    out << wrapped(describe(finding), fmt::format("{:>3.0f}% wasted", 100 * finding.cost));
    if (finding.suggestion.empty()) continue;
    out << wrapped(fmt::format("{} That should make the run about {:.1f} times as fast.",
                               finding.suggestion, finding.speedup),
                   "       try ");
  }
}

/// Prints those of one profile's findings whose cause the other does not have.
void print_only_in(std::ostream& out, const char* heading, const Profile& one,
                   const Profile& other) {
  for (const Finding& finding : one.findings) {
    if (std::ranges::count(other.findings, finding.cause, &Finding::cause) > 0) continue;
    out << wrapped(describe(finding), fmt::format("{:<11}", heading));
  }
}

void print_passes(std::ostream& out, const Profile& profile) {
  const auto row = [&](const char* name, int decimals, const auto& figure) {
    out << fmt::format("{:<{}}", name, kNameColumns);
    for (const PassProfile* pass : {&profile.forward, &profile.backward}) {
      if (pass == &profile.forward || pass->kernels > 0) {
        out << fmt::format("{:>12.{}f}", static_cast<double>(figure(*pass)), decimals);
      }
    }
    out << '\n';
  };
  using P = const PassProfile&;
  out << fmt::format("\n{:>{}}{}\n", "forward", kNameColumns + 12,
                     profile.backward.kernels > 0 ? "    backward" : "");
  row("steps", 0, [](P p) { return p.kernels; });
  row("rows per step", 1, [](P p) { return ratio(p.rows, p.kernels); });
  for (std::size_t bin = 0; bin < PassProfile::kBins; bin += 3) {
    const bool last = bin + 3 == PassProfile::kBins;
    const std::string name = last ? fmt::format("  with {} or more", 1 << bin)
                                  : fmt::format("  with {} to {}", 1 << bin, (8 << bin) - 1);
    row(name.c_str(), 0, [&](P p) {
      return p.rows_histogram[bin] + p.rows_histogram[bin + 1] + p.rows_histogram[bin + 2];
    });
  }
  row("products", 0, [](P p) { return p.matmul_kernels; });
  row("  lower bound", 0, [](P p) { return p.matmul_lower_bound; });
  row("GFLOP", 2, [](P p) { return p.flops / 1e9; });
  row("MiB gathered", 1, [](P p) { return ratio(p.bytes_gathered, kMebibyte); });
  row("MiB copied", 1, [](P p) { return ratio(p.bytes_copied, kMebibyte); });
  row("MiB at the peak", 1, [](P p) { return ratio(p.peak_bytes, kMebibyte); });
  if (!profile.trace) return;
  row("ms in kernels", 1, [](P p) { return 1e3 * p.kernel_seconds; });
  row("  on the critical path", 1, [](P p) { return 1e3 * p.critical_path_seconds; });
  row("GFLOP/s per thread", 1, [](P p) { return ratio(p.flops, p.kernel_seconds) / 1e9; });
  row("threads busy, %", 0, [](P p) { return 100 * p.utilisation; });
}

void print_parts(std::ostream& out, const std::string& heading,
                 const std::vector<PartProfile>& parts, bool timed) {
  if (parts.empty()) return;
  out << fmt::format("\n{:<{}}{:>12}{:>9}{:>9}{:>9}  ran alone\n", heading, kNameColumns, "nodes",
                     "buckets", "each", timed ? "ms" : "");
  for (const PartProfile& part : std::span(parts).first(std::min(parts.size(), kMostParts))) {
    std::vector<std::string> reasons;
    if (part.alone_unmatched > 0) {
      reasons.push_back(fmt::format("{} unmatched", part.alone_unmatched));
    }
    if (part.alone_out_of_step > 0) {
      reasons.push_back(fmt::format("{} out of step", part.alone_out_of_step));
    }
    std::string line = fmt::format(
        "{:<{}}{:>12}{:>9}{:>9.1f}{:>9}  {}",
        part.name.empty() ? "(no scope)" : printable(detail::shortened(part.name, kNameColumns)),
        kNameColumns, part.nodes, part.buckets, ratio(part.nodes, part.buckets),
        timed ? fmt::format("{:.1f}", 1e3 * part.seconds) : "", fmt::join(reasons, ", "));
    out << detail::shortened(line.erase(line.find_last_not_of(' ') + 1), kColumns) << '\n';
  }
  if (parts.size() > kMostParts) out << fmt::format("and {} more\n", parts.size() - kMostParts);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  const Profile::Seconds& seconds = profile.seconds;
  const auto stage = [&](const char* name, double time) {
    return fmt::format("{} {:.2f} ms ({:.0f}%)", name, 1e3 * time,
                       100 * ratio(time, seconds.total()));
  };
  print_shares(out, profile);
  print_findings(out, profile);
  out << fmt::format("operations  {} recorded, {} repeats left out, {} recomputed\n",
                     profile.recorded_ops, profile.repeated_ops, profile.recomputed_ops)
      << fmt::format("kernels     {} in {} evaluations, {:.1f} operations each\n", profile.kernels,
                     profile.evaluations, ratio(profile.recorded_ops, profile.kernels))
      << fmt::format("products    {} against a lower bound of {}, in {}\n", profile.matmul_kernels,
                     profile.matmul_lower_bound, profile.product_kernel)
      << fmt::format("            {:.1f} GFLOP/s over the whole time{}\n",
                     ratio(profile.flops, seconds.total()) / 1e9,
                     profile.share_of_peak > 0 ? fmt::format(", which is {:.0f}% of the peak",
                                                             100 * profile.share_of_peak)
                                               : "")
      << fmt::format("time        {}, {}, {}\n", stage("record", seconds.record),
                     stage("plan", seconds.plan), stage("execute", seconds.execute))
      << fmt::format("threads     {:.1f} in use, and work for {:.1f}\n", profile.threads_used,
                     profile.parallelism);
  if (profile.uploads > 0) {
    out << fmt::format("GPU         {} launches, {} uploads, {} kernels run on the host instead\n",
                       profile.launches, profile.uploads, profile.host_kernels);
  }
  if (profile.kernels == 0) return out;

  print_passes(out, profile);
  for (const auto& [name, pass] :
       {std::pair("forward", &profile.forward), {"backward", &profile.backward}}) {
    print_parts(out, fmt::format("{} op", name), pass->ops, profile.trace != nullptr);
    print_parts(out, fmt::format("{} scope", name), pass->scopes, profile.trace != nullptr);
  }
  return out;
}

std::string compare_profiles(const Profile& before, const Profile& after) {
  std::ostringstream out;
  out << fmt::format("{:>{}}{:>12}{:>12}\n", "before", kNameColumns + 12, "after", "ratio");
  const auto row = [&](std::string_view name, int decimals, const auto& figure) {
    const auto old = static_cast<double>(figure(before)), now = static_cast<double>(figure(after));
    if (old == 0 && now == 0) return;
    out << fmt::format("{:<{}}{:>12.{}f}{:>12.{}f}{:>12}\n", name, kNameColumns, old, decimals, now,
                       decimals, old > 0 ? fmt::format("{:.2f}", now / old) : "-");
  };
  using P = const Profile&;
  row("efficiency, %", 0, [](P p) { return 100 * p.efficiency; });
  row("ms by the clock", 3, [](P p) { return 1e3 * p.seconds.total(); });
  row("ms by estimate", 3, [](P p) { return 1e3 * p.estimated_seconds; });
  for (const auto& part : std::span(kShareLabels).first(kShareLabels.size() - 1)) {
    row(fmt::format("  {}", part.name), 3, [&](P p) {
      return 1e3 * p.estimated_seconds * ratio(p.shares.*part.share, 1 - p.shares.unexplained);
    });
  }
  row("evaluations", 0, [](P p) { return p.evaluations; });
  row("operations", 0, [](P p) { return p.recorded_ops; });
  row("steps", 0, [](P p) { return p.kernels; });
  row("products", 0, [](P p) { return p.matmul_kernels; });
  row("MFLOP", 1, [](P p) { return p.flops / 1e6; });
  row("MiB at the peak", 1, [](P p) { return ratio(p.peak_bytes, kMebibyte); });
  if (before.bound != after.bound && before.estimated_seconds > 0) {
    out << fmt::format("bound       by {} before, and by {} after\n", name_of_bound(before),
                       name_of_bound(after));
  }
  print_only_in(out, "gone", before, after);
  print_only_in(out, "new", after, before);
  return out.str();
}

}  // namespace copse
