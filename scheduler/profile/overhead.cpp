#include "scheduler/profile/overhead.h"

#include <algorithm>

#include <fmt/format.h>

#include "scheduler/profile/cures.h"

namespace copse::detail {
namespace {

using NamedCount = std::pair<std::string, double>;

void add_to(auto& counts, std::string_view name, double count) {
  auto found = counts.find(name);
  if (found == counts.end()) found = counts.emplace(name, 0).first;
  found->second += count;
}

/// The commonest few with their shares, as in `mul (40%), add (25%)`.
std::string list_commonest(const auto& counts) {
  constexpr std::size_t kMost = 3, kLongestName = 40;
  std::vector<NamedCount> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &NamedCount::second);
  double total = 0;
  for (const auto& [name, count] : sorted) total += count;
  sorted.resize(std::min(sorted.size(), kMost));
  std::vector<std::string> items;
  items.reserve(sorted.size());
  for (const auto& [name, count] : sorted) {
    items.push_back(fmt::format("{} ({:.0f}%)",
                                name.empty() ? "no scope" : shortened(name, kLongestName),
                                100 * count / total));
  }
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace

// Vectors could be the rows of a matrix if they go through the model together: each product by a
// weight then has many, and about as many as that weight's others. In a tree they dwindle.
void Overhead::examine(const FinishedRound& round, const Cost& cost) {
  constexpr std::uint32_t kManyRows = 128;
  constexpr double kMostlyLevel = 0.9, kSavedShare = 0.75;
  sample_names(round);

  const auto for_vector_products = [&](const auto& visit) {
    for (const ValueId id :
         IdRange<ValueId>{round.passes.first_value, round.passes.first_gradient()}) {
      const Instruction& product = round.code[id];
      if (!is_linear(product.op) || round.buckets[product.origin.bucket].has_extents) continue;
      visit(product.rows, rows_by_weight_[product.parameter.index()]);
    }
  };
  rows_by_weight_.assign(round.tape.parameters.size(), {UINT32_MAX, 0});
  for_vector_products([](std::uint32_t rows, auto& range) {
    range = {std::min(range.first, rows), std::max(range.second, rows)};
  });
  double all = 0, level = 0;
  for_vector_products([&](std::uint32_t rows, auto& range) {
    all += rows;
    if (range.first >= kManyRows && range.second <= 2 * range.first) level += rows;
  });
  if (ratio(level, all) < kMostlyLevel) return;
  const TapeSize& added = round.recorded;
  saved_by_matrices_ +=
      kSavedShare * cost.front_end() * ratio(added.nodes - added.sized_nodes, added.nodes);
}

// One node from each of some equal stretches. Its place there varies, since models repeat.
void Overhead::sample_names(const FinishedRound& round) {
  constexpr std::uint32_t kMostSamples = 256;
  constexpr std::size_t kUsualNames = 64;
  ops_.reserve(kUsualNames);  // So that a rare op, which is met late, takes no more memory.
  const auto [first, end] = round.recorded_nodes();
  const auto stride = narrow(divide_up(end - first, kMostSamples));
  for (NodeId start = first; start < end; start = start + stride) {
    const std::uint32_t count = std::min(stride, end - start);
    const NodeId node = start + narrow(WordHash()(start.index()) % count);
    add_to(ops_, round.tape.written_op(node), count);
    add_to(scopes_, round.tape.provenance.scopes().path(round.scope(node)), count);
  }
}

Overhead& Overhead::operator+=(const Overhead& other) {
  for (const auto& [name, count] : other.ops_) add_to(ops_, name, count);
  for (const auto& [name, count] : other.scopes_) add_to(scopes_, name, count);
  saved_by_matrices_ += other.saved_by_matrices_;
  return *this;
}

std::string Overhead::commonest_scope() const {
  const auto most = std::ranges::max_element(scopes_, {}, &NodesByName::value_type::second);
  return most == scopes_.end() ? "" : most->first;
}

std::string Overhead::describe_nodes() const {
  if (ops_.empty()) return "";
  const std::string ops = fmt::format(" The ops recorded most are {}.", list_commonest(ops_));
  return scopes_.size() == 1 ? ops
                             : fmt::format("{} The scopes are {}.", ops, list_commonest(scopes_));
}

std::optional<Finding> Overhead::finding(const Cost& cost, double scale,
                                         const Profile& profile) const {
  constexpr double kLeastCostWithoutCure = 0.4;
  const Finding finding = make_finding(
      Cause::overhead, commonest_scope(),
      fmt::format("Recording and planning are a large part of the time: there were {} ops in {} "
                  "evaluation{}.{}",
                  profile.recorded_ops, profile.evaluations, profile.evaluations == 1 ? "" : "s",
                  describe_nodes()),
      cure::kMatrix, {cost.front_end(), scale * saved_by_matrices_}, cost.total());
  const double least = finding.suggestion.empty() ? kLeastCostWithoutCure : kLeastCost;
  return finding.cost >= least ? std::optional(finding) : std::nullopt;
}

std::optional<Finding> Overhead::finding_by_clock(const Profile& profile) const {
  constexpr double kLongerThanColdStart = 0.02;  // Seconds.
  const Profile::Seconds& seconds = profile.seconds;
  const double front_end = seconds.record + seconds.plan;
  if (front_end < std::max(seconds.execute, kLongerThanColdStart) ||
      profile.shares.unexplained == 0) {
    return std::nullopt;
  }
  return Finding{Cause::overhead, front_end / seconds.total(), "",
                 "By the clock, recording and planning took far longer than their counts explain. "
                 "Recording includes your own code between ops, and any waiting." +
                     describe_nodes()};
}

}  // namespace copse::detail
