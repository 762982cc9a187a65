#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <tbb/global_control.h>

int main(int argc, char** argv) {
  // Tests of thread counts need real threads, however few cores the machine has.
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 16);
  return doctest::Context(argc, argv).run();
}
