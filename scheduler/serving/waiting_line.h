#pragma once

#include <map>
#include <set>
#include <utility>

#include "scheduler/serving/request.h"

namespace copse::detail {

/// The requests that have no place in a batch yet. Taking one moves it to the end of `to`.
class WaitingLine {
 public:
  bool empty() const { return requests_.empty(); }
  Index size() const { return std::ssize(requests_); }
  /// The end of time if there is none.
  Clock::time_point next_deadline() const {
    return deadlines_.empty() ? Clock::time_point::max() : deadlines_.begin()->first;
  }

  /// Takes over the first request of `from`.
  void add(Requests& from);

  /// The line must not be empty.
  Request& take_next(Requests& to) { return *take(by_ticket_.begin()->first, to); }
  /// Null if it is not in the line.
  Request* take(Ticket ticket, Requests& to);
  /// Takes the requests whose deadline has passed, and marks them so.
  void take_expired(Requests& to);

 private:
  Requests requests_;
  std::map<Ticket, Requests::iterator> by_ticket_;
  std::set<std::pair<Clock::time_point, Ticket>> deadlines_;
};

}  // namespace copse::detail
