#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>

namespace tree_lstm {

/// Holds back Ctrl-C and other requests to stop until the end of the scope. One may exist at a
/// time.
class DeferredSignals {
 public:
  DeferredSignals() {
    // A handler is used because a signal mask would cover only this thread, not the executor's.
    struct sigaction remember {};
    remember.sa_handler = [](int signal) { pending_ = signal; };
    remember.sa_flags = SA_RESTART;
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      ::sigaction(kSignals[i], &remember, &previous_[i]);
    }
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      ::sigaction(kSignals[i], &previous_[i], nullptr);
    }
    if (const int signal = pending_.exchange(0)) std::raise(signal);
  }

  static bool pending() { return pending_ != 0; }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  static inline std::atomic<int> pending_ = 0;

  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace tree_lstm
