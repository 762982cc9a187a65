#include "io/text_file.h"

#include <array>
#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include <zlib.h>

#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

[[noreturn]] void fail_to_open(const std::filesystem::path& path) {
  const std::error_code error(errno, std::generic_category());
  fail(path.string(), "cannot open: {}", error.message());
}

/// A regular file as zlib reads it: decompressed if it is gzipped, and otherwise as it is.
class ZlibFile final : public std::streambuf {
 public:
  explicit ZlibFile(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe")) {
    if (file_ == nullptr) fail_to_open(path);
  }
  ZlibFile(const ZlibFile&) = delete;
  ZlibFile& operator=(const ZlibFile&) = delete;
  ~ZlibFile() override { gzclose(file_); }

 private:
  int_type underflow() override {
    if (fault_.empty()) {
      const int count = gzread(file_, bytes_.data(), static_cast<unsigned>(bytes_.size()));
      // A truncated file gives its last bytes together with the error, which the next read may
      // clear.
      int status = Z_OK;
      const std::string_view message = gzerror(file_, &status);  // "PATH: REASON"
      if (status != Z_OK) fault_ = std::string(message.substr(message.rfind(':') + 1)).erase(0, 1);
      if (count > 0) {
        setg(bytes_.data(), bytes_.data(), bytes_.data() + count);
        return traits_type::to_int_type(bytes_.front());
      }
      if (status == Z_OK) return traits_type::eof();
    }
    throw std::runtime_error(fault_);
  }
  /// Reading a regular file never has to wait.
  std::streamsize showmanyc() override { return 1; }

  gzFile file_;
  std::string fault_;
  std::array<char, 1U << 14U> bytes_{};
};

}  // namespace

std::ifstream open_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_directory(path, ignored)) fail(path.string(), "found a directory, expected a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail_to_open(path);
  return file;
}

// zlib returns only when its buffer is full, so on a pipe it would hold back trees that have come.
std::unique_ptr<std::streambuf> open_text_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_regular_file(path, ignored)) return std::make_unique<ZlibFile>(path);
  return std::make_unique<std::filebuf>(std::move(*open_file(path).rdbuf()));
}

}  // namespace copse::detail
