#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>

#include "ops/plan.h"
#include "ops/update.h"

namespace copse::detail {

/// What a plan throws when an op cannot take the values in one of its rows.
struct RowRefused : std::runtime_error {
  RowRefused(ValueId refusing, std::size_t refused, const std::string& reason)
      : std::runtime_error(reason), value(refusing), row(narrow(refused)) {}

  ValueId value;
  std::uint32_t row;
};

using Instant = std::chrono::steady_clock::time_point;

/// When a tile of a step ran, and where.
struct TileTime {
  StepId step;
  std::thread::id thread;
  Instant begin, end;
};

/// One graph's memory on a device, and the running of its plans. Used by one thread at a time.
class DeviceContext {
 public:
  virtual ~DeviceContext() = default;

  /// Runs a plan to its end, or to the first exception.
  virtual void run(const Tape& tape, const Code& code, const Plan& plan) = 0;
  /// Of the plan just run, if the executor traces.
  virtual std::span<const TileTime> tile_times() const = 0;
  /// Adds the kept values of the plan just run to those of earlier ones. Without this, the next
  /// plan takes their memory.
  virtual void keep(const Plan& plan) = 0;
  /// Copies out elements of a kept value, a parameter or an input.
  virtual void read(const Tape& tape, const Code& code, Ref from, std::span<std::byte> bytes) = 0;
  /// Drops all values and keeps their memory for the next graph.
  virtual void reset() = 0;
};

/// Where plans run. Threads may share one.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::unique_ptr<DeviceContext> make_context() = 0;
  /// The sum of the squares of each parameter's gradient, added in a fixed order.
  virtual void squared_norms(std::span<const ParameterUpdate> updates, std::span<double> norms) = 0;
  /// Applies the updates and empties the gradients.
  virtual void update(std::span<const ParameterUpdate> updates) = 0;
};

}  // namespace copse::detail
