#include "scheduler/planning/arena.h"

#include <doctest/doctest.h>

namespace copse::detail {
namespace {

struct Allocating {
  /// The steps that the taker must wait for.
  std::vector<std::uint32_t> take(std::size_t size, std::uint32_t step, std::size_t expected) {
    Hazards hazards;
    CHECK(arena.take(size, StepId(step), hazards) == expected);
    std::vector<std::uint32_t> steps;
    for (const Edge edge : hazards) steps.push_back(edge.from.index());
    return steps;
  }
  void release(std::size_t offset, std::size_t size, const std::vector<std::uint32_t>& readers) {
    for (const std::uint32_t step : readers) arena.add_reader(StepId(step));
    arena.release(offset, size);
  }

  Arena arena;
};

using Steps = std::vector<std::uint32_t>;

}  // namespace

TEST_CASE_FIXTURE(Allocating, "an arena joins free neighbours only when nothing else fits") {
  for (const std::uint32_t step : {0, 1, 2, 3}) take(10, step, std::size_t{10} * step);
  for (const std::uint32_t step : {0, 1, 2, 3}) release(std::size_t{10} * step, 10, {4 + step});
  CHECK(take(10, 8, 30) == Steps{7});
  CHECK(take(15, 9, 0) == Steps{4, 5, 6});
  CHECK(take(15, 10, 15) == Steps{4, 5, 6});
  CHECK(arena.size() == 40);
}

TEST_CASE_FIXTURE(Allocating, "of those that share a block with many readers, one waits for them") {
  take(100, 0, 0);
  release(0, 100, {1, 2, 3, 4, 5, 6});
  CHECK(take(10, 7, 0) == Steps{1, 2, 3, 4, 5, 6});
  CHECK(take(10, 8, 10) == Steps{7});
  CHECK(take(10, 9, 20) == Steps{7});
}

}  // namespace copse::detail
