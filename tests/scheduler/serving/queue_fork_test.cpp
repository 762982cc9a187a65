#include "tests/support/child_process.h"
#include "tests/support/errors.h"
#include "tests/support/numbers.h"

namespace copse {

TEST_CASE("a queue that was inherited over fork says so, and can be destroyed") {
  Executor executor({.threads = 1});
  std::optional<RequestQueue> queue(std::in_place, executor);
  const auto one = [](Graph& graph) { return std::vector{graph.zeros({}) + 1}; };
  CHECK(queue->submit(one).get()[0].item() == 1);
  queue->between_batches([] {});  // Its threads are idle now, and hold no lock of the allocator.

  const int refusals = run_in_child([&] {
    int count = 0;
    const std::array<std::function<void()>, 4> uses{
        [&] { queue->submit(one).get(); }, [&] { queue->between_batches([] {}); },
        [&] { queue->stats(); }, [&] { queue->shutdown(); }};
    for (const auto& use : uses) {
      try {
        use();
      } catch (const Error& error) {
        count +=
            std::string(error.what()).find("did not survive fork") == std::string::npos ? 0 : 1;
      }
    }
    queue.reset();
    return count;
  });
  CHECK(refusals == 4);
  CHECK(queue->submit(one).get()[0].item() == 1);
}

}  // namespace copse
