#pragma once

// A `Driver` that runs the real kernel bodies on the host, as awkwardly as CUDA's rules allow. New
// memory is poisoned. Nothing runs until the host waits, and then streams, blocks and threads take
// their turns in random order. Breaking one of CUDA's or cuBLAS's rules throws `std::logic_error`.

#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <set>
#include <stdexcept>
#include <string>

#include "devices/cuda/driver.h"

namespace copse::stand_in {

/// What all the stand-ins of the process have been asked, and what they should refuse.
struct Ledger {
  static constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

  std::int64_t launches = 0;     ///< Of kernels and products.
  std::int64_t kernels_run = 0;  ///< Those launches of kernels that have had their turn.
  std::int64_t uploads = 0, pinned_uploads = 0, downloads = 0;
  std::int64_t poison_downloads = 0;  ///< Words that came down without ever having been written.
  std::int64_t allocations = 0, bytes_held = 0;
  std::int64_t waits = 0;                       ///< Those that found work still to do.
  std::set<detail::cuda::Stream> busy_streams;  ///< Those that have had a launch.
  std::int64_t ranges = 0, open_ranges = 0;

  std::int64_t capacity = kNever;           ///< In bytes.
  std::int64_t launches_to_fault = kNever;  ///< The launch that takes this to 0 fails.
};

/// Not while another thread uses a stand-in.
Ledger& ledger();

inline void require(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(std::string("the stand-in refuses: ") + rule);
}

std::shared_ptr<detail::cuda::Driver> make_driver(bool tf32);
/// `Driver::multiply` for a stand-in, with a precision of its own.
void multiply(detail::cuda::Driver& driver, detail::cuda::Stream stream,
              const detail::cuda::Gemm& gemm, bool tf32);

void run_kernel(const detail::cuda::Launch& launch, std::mt19937& random);
void run_gemm(const detail::cuda::Gemm& gemm, bool tf32);

}  // namespace copse::stand_in
