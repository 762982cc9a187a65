#pragma once

#include <functional>
#include <string_view>

namespace copse {

enum class LogLevel { debug, info, warning };

/// Where an executor's messages go. Without a sink, the library is silent.
struct LogOptions {
  /// Called with one message at a time, from the thread that evaluates.
  std::function<void(LogLevel, std::string_view)> sink;
  /// The least level that reaches the sink. `debug` gives a line per evaluation.
  LogLevel level = LogLevel::info;
};

}  // namespace copse
