#include <exception>
#include <iostream>
#include <new>

#include "samples/tree_lstm/cli/command_line.h"
#include "samples/tree_lstm/cli/errors.h"

namespace {

/// Prints the message with one write, so that it does not interleave with those of other ranks.
int report_error(int status, const char* message, const char* advice = "") {
  std::cerr.clear();  // `join_ranks` may have silenced it.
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
    return report_error(2, error.what(), "Run with --help for the options.\n");
  } catch (const std::bad_alloc&) {
    return report_error(1, "out of memory; try a smaller --batch, --hidden or --embed");
  } catch (const std::exception& error) {
    return report_error(1, error.what());
  }
}
