#include <algorithm>
#include <ostream>
#include <sstream>

#include <fmt/format.h>

#include "scheduler/profile/finished_round.h"
#include "scheduler/profile/trace_log.h"

namespace copse {
namespace {

using detail::ratio;

constexpr std::size_t kColumns = 100, kMostParts = 12, kNameColumns = 26;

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

void print_findings(std::ostream& out, const Profile& profile) {
  if (!profile.trace) {
    out << "findings    need Profiling::trace\n";
  } else if (profile.findings.empty()) {
    out << "findings    none\n";
  }
  for (const Finding& finding : profile.findings) {
    const std::string place = finding.place.empty() ? "" : "At " + finding.place + ": ";
    out << wrapped(place + finding.explanation, fmt::format("{:>3.0f}% wasted", 100 * finding.cost))
        << wrapped(finding.suggestion, "       try ");
  }
}

void print_passes(std::ostream& out, const Profile& profile) {
  constexpr double kMebibyte = 1 << 20;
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
    return fmt::format("{} {:.1f} ms ({:.0f}%)", name, 1e3 * time,
                       100 * ratio(time, seconds.total()));
  };
  out << fmt::format("efficiency  {:.0f}%, by estimate; small steps waste the rest\n",
                     100 * profile.efficiency);
  print_findings(out, profile);
  out << fmt::format("operations  {} recorded, {} repeats left out, {} recomputed\n",
                     profile.recorded_ops, profile.repeated_ops, profile.recomputed_ops)
      << fmt::format("kernels     {} in {} evaluations, {:.1f} operations each\n", profile.kernels,
                     profile.evaluations, ratio(profile.recorded_ops, profile.kernels))
      << fmt::format(
             "products    {} against a lower bound of {}, {:.1f} GFLOP/s overall\n"
             "            in {}\n",
             profile.matmul_kernels, profile.matmul_lower_bound,
             ratio(profile.flops, seconds.total()) / 1e9, profile.product_kernel)
      << fmt::format("time        {}, {}, {}\n", stage("record", seconds.record),
                     stage("plan", seconds.plan), stage("execute", seconds.execute))
      << fmt::format("parallelism {:.1f} (work over critical path)\n", profile.parallelism);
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

}  // namespace copse
