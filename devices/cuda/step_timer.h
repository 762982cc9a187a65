#pragma once

#include <memory>
#include <vector>

#include "devices/cuda/driver.h"
#include "devices/device.h"

namespace copse::detail::cuda {

/// Times a plan's steps with events, on the host's clock. The driver must outlive it.
class StepTimer {
 public:
  explicit StepTimer(Driver& driver) : driver_(driver) {}

  /// Waits for the plan's first stream, to set the GPU's clock against the host's.
  void begin_plan(Stream first) {
    used_ = 0;
    times_.clear();
    mark(first).wait();
    start_ = Instant::clock::now();
  }
  void begin_step(StepId id, Stream stream) {
    times_.push_back({id, stream});
    mark(stream);
  }
  void end_step(Stream stream) { mark(stream); }
  /// Call it once all the steps have run. The result is valid until the next plan.
  std::span<const TileTime> end_plan() {
    const auto instant = [&](std::size_t i) {
      const std::chrono::duration<double> elapsed(events_[i]->seconds_since(*events_[0]));
      return start_ + std::chrono::duration_cast<Instant::duration>(elapsed);
    };
    for (std::size_t i = 0; i < times_.size(); ++i) {
      times_[i].begin = instant(2 * i + 1);
      times_[i].end = instant(2 * i + 2);
    }
    return times_;
  }

 private:
  Event& mark(Stream stream) {
    if (used_ == events_.size()) events_.push_back(driver_.make_event(true));
    events_[used_]->record(stream);
    return *events_[used_++];
  }

  Driver& driver_;
  std::vector<std::unique_ptr<Event>> events_;
  std::size_t used_ = 0;
  Instant start_;
  std::vector<TileTime> times_;
};

}  // namespace copse::detail::cuda
