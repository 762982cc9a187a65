#pragma once

#include <doctest/doctest.h>

#include "tests/support/numbers.h"

namespace copse {

/// Checks each way in which the devices' own kernels can come to add up `n` times 0.1.
inline void check_long_sums(Executor& executor, Index n) {
  const auto check = [&](const char* name, const Tensor& sums) {
    CHECK_MESSAGE(std::abs(sums[0] / (0.1 * static_cast<double>(n)) - 1) < 1e-5, std::string(name));
  };
  Graph graph(executor);
  const Expr tenths = graph.full({n}, 0.1);
  check("list", sum(std::vector(n, graph.full({}, 0.1))).value());
  check("wide list", sum(std::vector(n, graph.full({33}, 0.1))).value());
  check("axis", sum(tenths).value());
  check("one full segment among many empty ones",
        segment_sum(tenths, 0, graph.indices(std::vector<Index>(n, 0)), n).value());

  const Expr x = graph.parameter(Tensor({1}, {1}));
  sum(x * tenths).backward();
  check("gradient of a broadcast", x.grad().value());
  x.zero_grad();
  sum(index_select(x, 0, graph.indices(std::vector<Index>(n, 0))) * tenths).backward();
  check("gradient of a gather", x.grad().value());
}

}  // namespace copse
