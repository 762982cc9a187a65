#pragma once

#include <cstdint>
#include <string>

#include "samples/common/stopwatch.h"

namespace samples {

/// A line on standard error that shows how many trees are done, and erases itself at the end of the
/// scope. Unless standard error is a terminal, it writes nothing.
class ProgressBar {
 public:
  ProgressBar(std::string title, std::int64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Cheap enough to call for every batch.
  void advance(std::int64_t trees);

 private:
  void draw(double seconds) const;

  std::string title_;
  std::int64_t total_;
  std::int64_t done_ = 0;
  bool visible_;
  Stopwatch stopwatch_;
  double next_draw_ = 0;
};

}  // namespace samples
