#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace copse {

namespace detail {
struct Access;
class Transport;
}  // namespace detail

/// The processes that train one model together. Copies refer to the same group, which one thread
/// at a time may use. <copse/mpi.h> makes one of several processes.
///
/// A *collective* call must be made by every rank, in the same order.
class Communicator {
 public:
  /// This process alone.
  Communicator();
  // There is no move, so there is no empty state.
  Communicator(const Communicator&) = default;
  Communicator& operator=(const Communicator&) = default;

  /// This process's number, from 0 to below `size`.
  int rank() const;
  int size() const;

  /// Replaces each value by its sum over the ranks, with the same bits on all. Collective.
  void sum(std::span<double> values) const;
  /// What this rank has sent so far, taking every exchange to go round a ring.
  std::size_t bytes_sent() const;

 private:
  friend struct detail::Access;

  explicit Communicator(std::shared_ptr<detail::Transport> transport);

  std::shared_ptr<detail::Transport> state_;
};

}  // namespace copse
