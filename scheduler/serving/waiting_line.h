#pragma once

#include <map>
#include <set>
#include <utility>

#include "scheduler/serving/request.h"

namespace copse::detail {

/// The requests that are not yet in a batch, ordered by priority and then by arrival. Each `take`
/// function moves requests from the line to the end of the list `to`.
class WaitingLine {
 public:
  bool empty() const { return requests_.empty(); }
  Index size() const { return std::ssize(requests_); }
  /// The earliest deadline in the line, or `time_point::max()` if no request has one.
  Clock::time_point next_deadline() const {
    return deadlines_.empty() ? Clock::time_point::max() : deadlines_.begin()->first;
  }

  /// Moves the first request of `from` into the line.
  void add(Requests& from);

  /// Takes the request that is first in order. The line must not be empty.
  Request& take_next(Requests& to) { return *take(by_ticket_.begin()->first, to); }
  /// Takes the request with this ticket. Returns null if it is not in the line.
  Request* take(Ticket ticket, Requests& to);
  /// Takes the requests whose deadline has passed, and marks them as expired.
  void take_expired(Requests& to);

 private:
  Requests requests_;
  std::map<Ticket, Requests::iterator> by_ticket_;
  std::set<std::pair<Clock::time_point, Ticket>> deadlines_;
};

}  // namespace copse::detail
