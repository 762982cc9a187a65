#include "scheduler/profile/overhead.h"

#include <algorithm>

#include <boost/container/static_vector.hpp>
#include <fmt/ranges.h>

#include "scheduler/profile/cures.h"

namespace copse::detail {
namespace {

using NamedCount = std::pair<std::string, double>;

constexpr std::uint32_t kMostSamples = 64;

template <class Key>
using SmallCounts = boost::container::static_vector<std::pair<Key, double>, kMostSamples>;

template <class Key>
void count_sample(SmallCounts<Key>& counts, Key key, double count) {
  const auto found = std::ranges::find(counts, key, &std::pair<Key, double>::first);
  (found != counts.end() ? *found : counts.emplace_back(key, 0)).second += count;
}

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

// Vectors could be the rows of a matrix if many go through the model together. Each product by a
// weight then has about as many rows as that weight's others, whereas in a tree they dwindle.
void Overhead::examine(const FinishedRound& round, const Cost& cost, double weight) {
  constexpr std::uint32_t kManyRows = 128;
  constexpr double kMostlyLevel = 0.9, kSavedShare = 0.7;
  sample_names(round, weight);

  const IdRange<ValueId> forward{round.passes.first_value, round.passes.first_gradient()};
  rows_by_weight_.assign(round.tape.parameters.size(), {});
  double product_nodes = 0;
  for (const ValueId id : forward) {
    const Instruction& product = round.code[id];
    if (!is_linear(product.op)) continue;
    const Bucket& bucket = round.buckets[product.origin.bucket];
    product_nodes += bucket.size;
    if (bucket.has_extents) continue;
    Rows& rows = rows_by_weight_[product.parameter];
    rows = {std::min(rows.least, product.rows), std::max(rows.most, product.rows),
            rows.all + product.rows};
  }
  double level = 0;
  std::uint32_t most_rows = 0;
  for (const auto [least, most, all] : rows_by_weight_) {
    if (most / 2 <= least) level += all;
    most_rows = std::max(most_rows, most);
  }
  if (most_rows < kManyRows || ratio(level, product_nodes) < kMostlyLevel) return;

  std::size_t computed = 0;
  for (const BucketId id : round.buckets.of_round()) {
    const Bucket& bucket = round.buckets[id];
    if (bucket.kind == Bucket::Kind::computed) computed += std::size_t{bucket.size} * bucket.ops;
  }
  // Rows are never repeats, so the kernels would do more.
  saved_by_matrices_ += weight * (kSavedShare * cost.front_end() -
                                  cost.kernels() * ratio(round.buckets.repeats(), computed));
}

// One node from each of some equal stretches. Its place there varies, since models repeat.
void Overhead::sample_names(const FinishedRound& round, double weight) {
  constexpr std::size_t kUsualNames = 64;
  ops_.reserve(kUsualNames);  // So that a rare op, which is met late, takes no more memory.
  const auto [first, end] = round.recorded_nodes();
  const auto stride = narrow(divide_up(end - first, kMostSamples));
  // A few names recur, and their addresses are quicker to compare than their texts.
  SmallCounts<const char*> ops;
  SmallCounts<ScopeId> scopes;
  for (NodeId start = first; start < end; start = start + stride) {
    const std::uint32_t count = std::min(stride, end - start);
    const NodeId node = start + narrow(WordHash()(start.index()) % count);
    count_sample(ops, round.tape.written_op(node), count);
    count_sample(scopes, round.scope(node), count);
  }
  for (const auto& [name, count] : ops) add_to(ops_, name, weight * count);
  for (const auto& [id, count] : scopes) {
    add_to(scopes_, round.tape.provenance.scopes().path(id), weight * count);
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
