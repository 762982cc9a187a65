// What only a real GPU can show.

#include "tests/devices/cuda/on_gpu.h"
#include "tests/support/errors.h"

namespace copse {

TEST_CASE("running out of the GPU's memory is an error that leaves the executor usable") {
  if (!has_gpu()) return;
  Executor executor(on_gpu());
  Graph graph(executor);
  std::vector<Expr> terabytes;
  for (int i = 0; i < 2000; ++i) terabytes.push_back(graph.zeros({1 << 30}) + i);
  CHECK_FAILS(graph.evaluate(terabytes), "out of memory");
  CHECK((graph.input({2}) * 3).item() == 6);
}

}  // namespace copse
