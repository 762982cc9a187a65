#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/tensors/parameter_state.h"

namespace copse::detail::kfac {

/// While it lives, it collects what goes into a parameter's gradient: the input and the error of
/// each use, over all backward passes since the gradient was last reset.
class UseLog final : BackwardObserver {
 public:
  struct Entry : Uses {
    std::uint32_t pass;  ///< Samples of different passes are different, even with the same number.
  };

  explicit UseLog(std::shared_ptr<ParameterState> parameter)
      : observation_(std::move(parameter), *this) {}

  std::vector<Entry> uses;
  // Whether these held for any pass. See `UseReport`.
  bool used_otherwise = false;
  bool has_samples = false;
  std::uint32_t passes = 0;

 private:
  bool wants_uses() const override { return true; }
  void on_uses(const UseReport& report) override {
    for (const Uses& each : report.uses) uses.push_back({each, passes});
    used_otherwise |= report.used_otherwise;
    has_samples |= report.has_samples;
    ++passes;
  }
  void on_gradient_reset() override {
    uses.clear();
    used_otherwise = has_samples = false;
    passes = 0;
  }

  Observation observation_;  // The last member, so that it sees the others whole.
};

}  // namespace copse::detail::kfac
