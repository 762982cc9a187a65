#include "devices/cpu/peak.h"

#include <algorithm>
#include <vector>

#include "runtime/support/buffer.h"
#include "runtime/support/clock.h"
#include "runtime/support/float_mode.h"

namespace copse::detail::cpu {

double measure_peak(const ProductKernels& kernels) {
  constexpr std::size_t kRows = 96, kDepth = 256, kColumns = 2 * kWholePanels;
  constexpr double kSeconds = 1e-3;
  const Buffer input = Buffer::zeros(kDepth), weight = Buffer::zeros(kColumns * kDepth);
  const Buffer panels = Buffer::zeros(kernels.packed_size(kColumns, kDepth));
  const Buffer out(kRows * kColumns), scratch(kernels.product_scratch(kRows, kDepth));
  const std::vector<const float*> rows(kRows, input.data());
  const InputPart part{rows.data(), kDepth};
  const ProductTask task{.rows = kRows,
                         .inputs = {&part, 1},
                         .depth = kDepth,
                         .columns = kColumns,
                         .weight = weight.data(),
                         .panels = panels.data(),
                         .last_column = kColumns,
                         .out = out.data(),
                         .scratch = scratch.data()};

  // Noise only slows a product, so the quickest counts.
  const KernelFloatMode mode;
  double least = 1e9, total = 0;
  for (int runs = 0; runs < 3 || total < kSeconds; ++runs) {
    const Instant begin = Instant::clock::now();
    kernels.product(task);
    const double seconds = seconds_between(begin, Instant::clock::now());
    least = std::min(least, seconds);
    total += seconds;
  }
  return 2 * kRows * kDepth * kColumns / least;
}

}  // namespace copse::detail::cpu
