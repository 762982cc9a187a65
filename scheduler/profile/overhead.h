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
  /// `weight` is how many such rounds it stands for.
  void examine(const FinishedRound& round, const Cost& cost, double weight);
  Overhead& operator+=(const Overhead& other);

  /// `cost` and `profile` are of the whole run, and `scale` extends the examined rounds to all of
  /// it.
  std::optional<Finding> finding(const Cost& cost, double scale, const Profile& profile) const;
  /// For a run whose front end took far longer than the counts explain.
  std::optional<Finding> finding_by_clock(const Profile& profile) const;

 private:
  using NodesByName = boost::container::flat_map<std::string, double, std::less<>>;
  /// Of the products of vectors by one weight.
  struct Rows {
    std::uint32_t least = UINT32_MAX, most = 0;
    double all = 0;
  };

  void sample_names(const FinishedRound& round, double weight);
  std::string commonest_scope() const;
  std::string describe_nodes() const;

  NodesByName ops_, scopes_;
  double saved_by_matrices_ = 0;
  IdVector<ParameterId, Rows> rows_by_weight_;
};

}  // namespace copse::detail
