#include "devices/cuda/exit_watch.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

namespace copse::detail::cuda {

TEST_CASE("what is older than a library knows, when it is destroyed, that the process is exiting") {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    // These two handlers run where the destructors of an older and of a newer static would.
    std::atexit([] { _exit(ExitWatch::exiting() ? 0 : 1); });
    ExitWatch::arm();
    std::atexit([] {
      if (ExitWatch::exiting()) _exit(2);
    });
    std::exit(3);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WIFEXITED(status));
  CHECK(WEXITSTATUS(status) == 0);
}

}  // namespace copse::detail::cuda
