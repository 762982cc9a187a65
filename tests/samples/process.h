#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <sys/types.h>

#include "tests/support/files.h"

namespace copse {

struct Outcome {
  int status;  ///< The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// A running program. `arguments` are read by the shell, so they may hold redirections.
class Process {
 public:
  Process(const std::filesystem::path& program, const std::string& arguments,
          const std::filesystem::path& directory);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// Kills the program if it still runs.
  ~Process();

  /// Writes to its standard input, which stays open until `finish`.
  void send(std::string_view text) const;
  void interrupt() const;
  /// Returns once `text` is on either output. Throws if the program ends without it.
  void await(std::string_view text) const;
  Outcome finish();

 private:
  TempDir outputs_;
  int input_ = -1;
  pid_t id_ = 0;
};

}  // namespace copse
