#include "scheduler/serving/waiting_line.h"

namespace copse::detail {

void WaitingLine::add(Requests& from) {
  const auto request = from.begin();
  // The map's node is allocated apart and merged last, which cannot fail. So if either allocation
  // throws, the line is unchanged.
  decltype(by_ticket_) entry{{request->ticket, request}};
  if (request->options.deadline != Clock::time_point::max()) {
    deadlines_.emplace(request->options.deadline, request->ticket);
  }
  by_ticket_.merge(entry);
  requests_.splice(requests_.end(), from, request);
}

Request* WaitingLine::take(Ticket ticket, Requests& to) {
  const auto entry = by_ticket_.extract(ticket);
  if (entry.empty()) return nullptr;
  deadlines_.erase({entry.mapped()->options.deadline, ticket});
  to.splice(to.end(), requests_, entry.mapped());
  return &to.back();
}

void WaitingLine::take_expired(Requests& to) {
  while (!deadlines_.empty() && next_deadline() <= Clock::now()) {
    take(deadlines_.begin()->second, to)->expire();
  }
}

}  // namespace copse::detail
