// The transport over MPI. No other file of the library calls MPI.

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include <mpi.h>

#include <copse/mpi.h>

#include "nn/parallel/transport.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"

namespace copse {
namespace {

using detail::fail;

void check(int status, const char* action) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("mpi", "cannot {}: {}", action, text.data());
}

int count_of(std::size_t elements) {
  if (!std::in_range<int>(elements)) fail("mpi", "a message of {} elements is too long", elements);
  return static_cast<int>(elements);
}

bool is_finished() {
  int finished = 0;
  MPI_Finalized(&finished);
  return finished != 0;
}

class MpiTransport final : public detail::Transport {
 public:
  MpiTransport(MPI_Comm comm, int own_rank, int ranks, bool owns_mpi)
      : Transport(own_rank, ranks), comm_(comm), owns_mpi_(owns_mpi) {}
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  // Freeing and finalizing are collective, so they are skipped while an exception unwinds: a rank
  // that has failed alone would wait in them for ever.
  ~MpiTransport() override {
    if (std::uncaught_exceptions() > exceptions_ || is_finished()) return;
    MPI_Comm_free(&comm_);
    if (owns_mpi_) MPI_Finalize();
  }

  void finish_sums() override {
    check(MPI_Waitall(count_of(sums_.size()), sums_.data(), MPI_STATUSES_IGNORE), "sum gradients");
    sums_.clear();
  }

 private:
  void broadcast_from_first(std::span<float> values) override {
    check(MPI_Bcast(values.data(), count_of(values.size()), MPI_FLOAT, 0, comm_), "send weights");
  }

  void start_all_reduce(std::span<float> values) override {
    check(MPI_Iallreduce(MPI_IN_PLACE, values.data(), count_of(values.size()), MPI_FLOAT, MPI_SUM,
                         comm_, &sums_.emplace_back(MPI_REQUEST_NULL)),
          "sum gradients");
    // MPI moves data only while it is being called, so this test advances the sums under way.
    int done = 0;
    check(MPI_Testall(count_of(sums_.size()), sums_.data(), &done, MPI_STATUSES_IGNORE),
          "sum gradients");
  }

  void reduce_scatter(std::span<const double> all, std::span<const std::size_t> counts,
                      std::span<double> own) override {
    if (count_of(all.size()) == 0) return;
    std::vector<int> narrow_counts(counts.size());
    std::ranges::transform(counts, narrow_counts.begin(), count_of);
    check(MPI_Reduce_scatter(all.data(), own.data(), narrow_counts.data(), MPI_DOUBLE, MPI_SUM,
                             comm_),
          "sum factors");
  }

  void all_gather(std::span<const std::byte> own,
                  std::span<const std::span<std::byte>> by_rank) override {
    std::vector<int> counts, offsets;
    std::size_t total = 0;
    for (const std::span<std::byte> place : by_rank) {
      offsets.push_back(count_of(total));
      counts.push_back(count_of(place.size()));
      total += place.size();
    }
    if (count_of(total) == 0) return;
    gathered_.resize(std::max(total, gathered_.size()));
    check(MPI_Allgatherv(own.data(), counts[rank], MPI_BYTE, gathered_.data(), counts.data(),
                         offsets.data(), MPI_BYTE, comm_),
          "gather");
    for (std::size_t i = 0; i < by_rank.size(); ++i) {
      std::copy_n(gathered_.data() + offsets[i], counts[i], by_rank[i].begin());
    }
  }

  MPI_Comm comm_;
  bool owns_mpi_;
  int exceptions_ = std::uncaught_exceptions();
  std::vector<MPI_Request> sums_;
  std::vector<std::byte> gathered_;
};

}  // namespace

Communicator join_mpi_job() {
  if (is_finished()) fail("mpi", "it has been finished, and cannot start again");
  int started = 0, threading = 0;
  check(MPI_Initialized(&started), "ask whether it has started");
  // Whichever thread completes a gradient sends it, so MPI must accept calls from any thread.
  check(started != 0 ? MPI_Query_thread(&threading)
                     : MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading),
        "start");
  if (threading < MPI_THREAD_SERIALIZED) fail("mpi", "it must allow MPI_THREAD_SERIALIZED");

  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0, size = 0;
  check(MPI_Comm_dup(MPI_COMM_WORLD, &comm), "make a communicator");
  check(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), "have errors returned");
  check(MPI_Comm_rank(comm, &rank), "find the rank");
  check(MPI_Comm_size(comm, &size), "count the ranks");
  return detail::Access::make<Communicator>(
      std::make_shared<MpiTransport>(comm, rank, size, started == 0));
}

}  // namespace copse
