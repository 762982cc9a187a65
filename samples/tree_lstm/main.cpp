#include <exception>
#include <iostream>
#include <new>

#include "samples/tree_lstm/command_line.h"
#include "samples/tree_lstm/errors.h"

int main(int argc, char** argv) {
  constexpr const char* kPrefix = "copse-tree-lstm: ";
  std::ios::sync_with_stdio(false);  // Otherwise `std::cin` has no buffer.
  try {
    tree_lstm::run_command_line(argc, argv);
    return 0;
  } catch (const tree_lstm::UsageError& error) {
    std::cerr << kPrefix << error.what() << "\nRun with --help for the options.\n";
    return 2;
  } catch (const std::bad_alloc&) {
    std::cerr << kPrefix << "out of memory; try a smaller --batch, --hidden or --embed\n";
  } catch (const std::exception& error) {
    std::cerr << kPrefix << error.what() << '\n';
  }
  return 1;
}
