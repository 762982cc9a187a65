#include "io/atomic_file.h"

#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/support/fail.h"

namespace copse::detail {

namespace fs = std::filesystem;

namespace {

/// Where a chain of symbolic links ends, even if nothing is there yet. The chain must not loop.
fs::path follow_links(fs::path path) {
  while (true) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / target;
  }
}

/// Makes a rename durable. Errors are ignored: some file systems cannot do it, and the file is in
/// place either way.
void sync_directory(const fs::path& directory) {
  const int descriptor = ::open((directory / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path) : name_(path.string()) {
  if (path.empty()) fail("save", "found an empty path, expected a file name");
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_with(errno);
  if (exists && !S_ISREG(old.st_mode)) {
    fail(name_, "found a {}, expected a file to write",
         S_ISDIR(old.st_mode) ? "directory" : "device, pipe or socket");
  }
  // A rename needs only the directory's permission, and so would replace a write-protected file.
  if (exists && ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_with(errno);

  target_ = follow_links(path);
  // Unlike mkstemp, this lets the umask decide the permissions of a new file.
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  for (int attempt = 0; descriptor_ < 0; ++attempt) {
    temporary_ = target_.parent_path() / fmt::format(".copse-{}-{}.tmp", ::getpid(), attempt);
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ < 0 && errno != EEXIST) fail_with(errno);
  }
  if (exists) {
    // Copy the old file's group, owner and mode where possible. Only root may change an owner, and
    // not every file system has owners or modes, so failures are ignored.
    std::ignore = ::fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid);
    std::ignore = ::fchown(descriptor_, old.st_uid, static_cast<gid_t>(-1));
    std::ignore = ::fchmod(descriptor_, mode);
  }
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes = bytes.subspan(count);
    } else if (errno != EINTR) {
      fail_with(errno);
    }
  }
}

void AtomicFile::commit() {
  if (::fsync(descriptor_) != 0 || ::close(std::exchange(descriptor_, -1)) != 0 ||
      ::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_with(errno);
  }
  temporary_.clear();
  sync_directory(target_.parent_path());
}

void AtomicFile::fail_with(int error) const {
  fail(name_, "cannot write: {}", std::generic_category().message(error));
}

}  // namespace copse::detail
