#pragma once

#include <stdexcept>

namespace copse {

/// What the library throws for bad input. The message starts with the operation or the file at
/// fault. Graphs, executors and parameters stay usable afterwards.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace copse
