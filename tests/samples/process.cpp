#include "tests/samples/process.h"

#include <array>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace copse {
namespace {

void check_call(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

}  // namespace

Process::Process(const std::filesystem::path& program, const std::string& arguments,
                 const std::filesystem::path& directory) {
  std::array<int, 2> ends{};
  check_call(::pipe2(ends.data(), O_CLOEXEC) == 0, "pipe");
  input_ = ends[1];
  const std::filesystem::path out = write_file(outputs_ / "out", "");
  const std::filesystem::path err = write_file(outputs_ / "err", "");
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);

  // Tests that were started in the background would pass on that Ctrl-C is ignored.
  sigset_t interrupts;
  ::sigemptyset(&interrupts);
  ::sigaddset(&interrupts, SIGINT);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigdefault(&attributes, &interrupts);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  const std::string script = R"(cd "$1" && TERM=xterm exec "$0" )" + arguments;
  const std::array<const char*, 6> argv{"sh", "-c", script.c_str(), program.c_str(),
                                        directory.c_str()};
  const int error = ::posix_spawnp(&id_, "sh", &actions, &attributes,
                                   const_cast<char* const*>(argv.data()), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[0]);
  if (error != 0) throw std::system_error(error, std::generic_category(), "spawn");
}

Process::~Process() {
  if (id_ == 0) return;
  ::close(input_);
  ::kill(id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

void Process::send(std::string_view text) const {
  check_call(::write(input_, text.data(), text.size()) == std::ssize(text), "write");
}

void Process::interrupt() const { check_call(::kill(id_, SIGINT) == 0, "kill"); }

void Process::await(std::string_view text) const {
  while (true) {
    siginfo_t ended{};
    check_call(::waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0, "waitid");
    const std::string output = read_file(outputs_ / "out") + read_file(outputs_ / "err");
    if (output.find(text) != std::string::npos) return;
    if (ended.si_pid != 0) throw std::runtime_error("the program ended early: " + output);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Outcome Process::finish() {
  ::close(input_);
  int status = 0;
  check_call(::waitpid(std::exchange(id_, 0), &status, 0) > 0, "waitpid");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(outputs_ / "out"), read_file(outputs_ / "err")};
}

}  // namespace copse
