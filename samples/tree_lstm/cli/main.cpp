#include <exception>
#include <iostream>
#include <new>

#include "samples/tree_lstm/cli/command_line.h"
#include "samples/tree_lstm/cli/errors.h"

namespace {

/// In one piece, since other ranks may be complaining too.
int complain(int status, const char* message, const char* advice = "") {
  std::cerr.clear();
  std::cerr << std::string("copse-tree-lstm: ") + message + '\n' + advice;
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);  // Otherwise `std::cin` has no buffer.
  try {
    tree_lstm::run_command_line(argc, argv);
    return 0;
  } catch (const tree_lstm::UsageError& error) {
    return complain(2, error.what(), "Run with --help for the options.\n");
  } catch (const std::bad_alloc&) {
    return complain(1, "out of memory; try a smaller --batch, --hidden or --embed");
  } catch (const std::exception& error) {
    return complain(1, error.what());
  }
}
