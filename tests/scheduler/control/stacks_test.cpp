#include <fstream>
#include <functional>

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/support/child_process.h"
#include "tests/support/numbers.h"

namespace copse {
namespace {

constexpr std::size_t kLeastStack = 1U << 15U;
#ifdef __SANITIZE_ADDRESS__
constexpr bool kSanitizerMapsMemory = true;
#else
constexpr bool kSanitizerMapsMemory = false;
#endif

/// Uses about a kibibyte of stack per level.
[[gnu::noinline]] float descend(int depth, const std::function<float()>& bottom) {
  std::array<volatile char, 1000> ballast{};
  return (depth == 0 ? bottom() : descend(depth - 1, bottom)) + ballast.back();
}

/// Writes one byte, so far below the caller's frame.
[[gnu::noinline]] void write_below(std::size_t bytes) {
  *(static_cast<volatile char*>(__builtin_frame_address(0)) - bytes) = 1;
}

/// Has many samples read a value. Returns how many waited at once, or 0 if a value was wrong.
int most_waiting(Executor& executor, int samples) {
  Graph graph(executor);
  int waiting = 0, most = 0, right = 0;
  for_each_sample(graph, samples, [&](Index i) {
    most = std::max(most, ++waiting);
    right += (graph.full({}, i) + 1).item<Index>() == i + 1 ? 1 : 0;
    --waiting;
  });
  return right == samples ? most : 0;
}

std::size_t first_number_in(const char* path) {
  std::size_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

}  // namespace

TEST_CASE("by default, a sample may recurse as deeply as a thread") {
  Executor executor;
  Graph graph(executor);
  for_each_sample(graph, 2, [&](Index) {
    CHECK(descend(6000, [&] { return tanh(graph.zeros({})).item(); }) == 0);
  });
}

TEST_CASE("the library's own work fits on top of the smallest stack, when that is nearly full") {
  Executor executor({.sample_stack_bytes = kLeastStack, .profiling = Profiling::trace});
  Graph graph(executor);
  const Tensor matrix = random_tensor({120, 120}, 1).to(DType::float64);
  for_each_sample(graph, 2, [&](Index) {
    const Expr x = graph.parameter(matrix);
    descend(24, [&] {
      sum(inv(matmul(x, x))).backward();
      return static_cast<float>(to_html(executor.profile()).size());
    });
    CHECK(x.grad().has_value());
  });
}

TEST_CASE("a large frame cannot step over a stack's guard") {
  for (const std::size_t mebibytes : {3, 5, 9}) {
    const int outcome = run_in_child([&] {
      Executor executor({.threads = 1, .sample_stack_bytes = kLeastStack});
      Graph graph(executor);
      for_each_sample(graph, 64, [&](Index i) {
        tanh(graph.zeros({})).item();
        if (i == 32) write_below(mebibytes << 20U);
      });
      return 0;
    });
    CHECK(outcome == -SIGSEGV);
  }
}

TEST_CASE("with little address space, fewer samples wait at a time" *
          doctest::skip(kSanitizerMapsMemory)) {
  CHECK(run_in_child([] {
          const rlim_t bytes = first_number_in("/proc/self/statm") * ::getpagesize() + (1U << 30U);
          const rlimit limit{bytes, bytes};
          ::setrlimit(RLIMIT_AS, &limit);
          Executor executor({.threads = 1});
          const int most = most_waiting(executor, 1000);
          const std::vector<char> still_fits(1U << 28U);
          return most > 1 && most < 64 ? 0 : 1;
        }) == 0);
}

TEST_CASE("with few mappings left, fewer samples wait at a time" *
          doctest::skip(kSanitizerMapsMemory)) {
  CHECK(run_in_child([] {
          // Neighbours with different protections stay separate mappings.
          const std::size_t page = ::getpagesize();
          const std::size_t pages = first_number_in("/proc/sys/vm/max_map_count");
          if (pages > 1U << 22U) return 0;
          auto* area = static_cast<char*>(
              ::mmap(nullptr, 2 * pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
          for (std::size_t i = 0; ::mprotect(area + i * page, page, PROT_READ) == 0;) i += 2;
          ::munmap(area, 200 * page);
          Executor executor({.threads = 1});
          const int most = most_waiting(executor, 1000);
          return most > 1 && most <= 100 ? 0 : 1;
        }) == 0);
}

TEST_CASE("all the graphs of a process share one allowance of stacks") {
  Executor executor({.threads = 1, .sample_stack_bytes = kLeastStack});
  const auto allowance = static_cast<int>(first_number_in("/proc/sys/vm/max_map_count") / 4);
  constexpr int kGraphs = 9;
  int waiting = 0, most = 0, done = 0;
  // The first sample of each graph to resume starts the next graph, while the others still wait.
  const std::function<void(int)> fill = [&](int level) {
    Graph graph(executor);
    for_each_sample(graph, 4096, [&](Index i) {
      most = std::max(most, ++waiting);
      tanh(graph.input({1})).item();
      if (i == 0 && level < kGraphs) fill(level + 1);
      --waiting;
      ++done;
    });
  };
  fill(1);
  CHECK(done == kGraphs * 4096);
  CHECK(most <= allowance + kGraphs);
  CHECK(most_waiting(executor, 1000) == 1000);
}

}  // namespace copse
