#include "samples/common/progress_bar.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace samples {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr double kSecondsPerDraw = 0.1;
constexpr int kCells = 24;

bool can_redraw() {
  const char* const terminal = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (terminal == nullptr || terminal != std::string("dumb"));
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::string title, std::int64_t total)
    : title_(std::move(title)), total_(total), visible_(can_redraw()) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::cerr << kEraseLine;
}

void ProgressBar::advance(std::int64_t trees) {
  done_ += trees;
  if (!visible_ || done_ == 0) return;
  const double seconds = stopwatch_.seconds();
  if (seconds < next_draw_) return;
  next_draw_ = seconds + kSecondsPerDraw;
  draw(seconds);
}

void ProgressBar::draw(double seconds) const {
  const auto done = static_cast<double>(done_);
  const double share = done / static_cast<double>(std::max(done_, total_));
  std::string line = fmt::format("{} [{:<{}}] {:3.0f}%  {:.0f} trees/s  {:.0f} s left", title_,
                                 std::string(static_cast<std::size_t>(share * kCells), '#'), kCells,
                                 100 * share, done / seconds, seconds / share - seconds);
  // A line that wraps cannot be erased.
  line.resize(std::min(line.size(), terminal_columns() - 1));
  std::cerr << fmt::format("{}{}", kEraseLine, line);
}

}  // namespace samples
