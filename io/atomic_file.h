#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace copse::detail {

/// A file that replaces its destination all at once, on `commit`, or not at all.
class AtomicFile {
 public:
  /// Creates a temporary file beside the destination. Every member throws `Error` on failure.
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  [[noreturn]] void fail_with(int error) const;

  std::string name_;                 // as the caller gave it
  std::filesystem::path target_;     // with symbolic links followed
  std::filesystem::path temporary_;  // empty once committed
  int descriptor_ = -1;
};

}  // namespace copse::detail
