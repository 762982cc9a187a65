#pragma once

#include <memory>
#include <string_view>

#include <fmt/format.h>

#include <copse/log.h>

namespace spdlog {
class logger;
}

namespace copse::detail {

/// One executor's spdlog logger. It stays out of spdlog's registry, which is the
/// application's.
class Logger {
 public:
  explicit Logger(const LogOptions& options);

  template <class... Args>
  void log(LogLevel level, fmt::format_string<const Args&...> text, const Args&... args) const {
    if (logger_ && level >= level_) {
      write(level, fmt::format(text, args...));
    }
  }

 private:
  void write(LogLevel level, std::string_view message) const;

  std::shared_ptr<spdlog::logger> logger_;
  LogLevel level_;
};

}  // namespace copse::detail
