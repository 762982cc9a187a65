#pragma once

#include <optional>
#include <string>

#include <boost/container/flat_map.hpp>

#include "scheduler/profile/casebook.h"
#include "scheduler/profile/prices.h"

namespace copse::detail {

/// What the nodes of the examined rounds were, to explain the time of recording and planning.
class Overhead {
 public:
  void examine(const FinishedRound& round, const Cost& cost);
  Overhead& operator+=(const Overhead& other);

  /// `cost` and `profile` are of the whole run, and each examined round stands for `scale`.
  std::optional<Finding> finding(const Cost& cost, double scale, const Profile& profile) const;
  /// For a run whose front end took far longer than the counts explain.
  std::optional<Finding> finding_by_clock(const Profile& profile) const;

 private:
  using NodesByName = boost::container::flat_map<std::string, double, std::less<>>;

  void sample_names(const FinishedRound& round);
  std::string commonest_scope() const;
  std::string describe_nodes() const;

  NodesByName ops_, scopes_;
  double saved_by_matrices_ = 0;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> rows_by_weight_;  // The least and the most.
};

}  // namespace copse::detail
