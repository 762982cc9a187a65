#include "runtime/support/logger.h"

#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

namespace copse::detail {
namespace {

static_assert(spdlog::level::info == spdlog::level::debug + static_cast<int>(LogLevel::info) &&
              spdlog::level::warn == spdlog::level::debug + static_cast<int>(LogLevel::warning));

class HostSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit HostSink(const LogOptions& options) : sink_(options.sink) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    sink_(static_cast<LogLevel>(message.level - spdlog::level::debug),
          {message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

  decltype(LogOptions::sink) sink_;
};

}  // namespace

Logger::Logger(const LogOptions& options) : level_(options.level) {
  if (!options.sink) return;
  logger_ = std::make_shared<spdlog::logger>("copse", std::make_shared<HostSink>(options));
  logger_->set_level(spdlog::level::debug);
  // By default spdlog prints what a sink throws.
  logger_->set_error_handler([](const std::string&) {});
}

void Logger::write(LogLevel level, std::string_view message) const {
  const int spdlog_level = spdlog::level::debug + static_cast<int>(level);
  logger_->log(static_cast<spdlog::level::level_enum>(spdlog_level),
               spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace copse::detail
