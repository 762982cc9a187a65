#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <variant>

#include "devices/update.h"
#include "runtime/ir/plan.h"

namespace copse::detail {

/// What a plan throws when an op cannot take the values in one of its rows.
struct RowRefused : std::runtime_error {
  RowRefused(ValueId refusing, std::size_t refused, const std::string& reason)
      : std::runtime_error(reason), value(refusing), row(narrow(refused)) {}

  ValueId value;
  std::uint32_t row;
};

inline RowRefused bad_index(const Code& code, ValueId id, std::size_t row, Index index) {
  return {id, row,
          "index " + std::to_string(index) + " is outside an axis of extent " +
              std::to_string(code[id].attributes.dims.k)};
}

/// Where the host has an input or a parameter. Inputs move as they grow.
inline const float* host_view(const Tape& tape, const Instruction& view) {
  return view.op == Op::input ? tape.inputs().data()
                              : tape.parameter(view.parameter).state->fetch_values();
}

/// The rows of a parameter's gradient that an accumulation adds to. None stands for all.
inline std::span<const std::uint32_t> accumulated_rows(const Code& code, ValueId id,
                                                       const ParameterState& parameter) {
  const Instruction& instruction = code[id];
  if (instruction.op != Op::accumulate || instruction.width == parameter.values.size()) return {};
  return {&code.words[instruction.first_word], instruction.rows};
}

using Instant = std::chrono::steady_clock::time_point;

/// What runs one thing at a time: a thread, or a GPU's stream.
using Lane = std::variant<std::thread::id, std::uint32_t>;

/// When a tile of a step ran, and where.
struct TileTime {
  StepId step;
  Lane lane;
  Instant begin, end;
};

/// What running a plan asked of a GPU. All zero on the CPU.
struct DeviceCalls {
  Index launches = 0, uploads = 0;
  Index host_steps = 0;  ///< Those that the host had to run for it.
};

/// One graph's memory on a device, and the running of its plans. Used by one thread at a time.
class DeviceContext {
 public:
  virtual ~DeviceContext() = default;

  /// Runs a plan to its end, or to the first exception. On a GPU, it may return once the plan can
  /// no longer be refused and the work is queued.
  virtual DeviceCalls run(const Tape& tape, const Code& code, const Plan& plan) = 0;
  /// Of the plan just run, if the executor traces.
  virtual std::span<const TileTime> tile_times() const = 0;
  /// Adds the kept values of the plan just run to those of earlier ones. Without this, the next
  /// plan takes their memory.
  virtual void keep(const Plan& plan) = 0;
  /// Copies out elements of a kept value, a parameter or an input, waiting for them if need be.
  virtual void read(const Tape& tape, const Code& code, Ref from, std::span<std::byte> bytes) = 0;
  /// Drops all values and keeps their memory for the next graph.
  virtual void reset() = 0;
};

/// Where plans run. Threads may share one.
class Device {
 public:
  virtual ~Device() = default;

  /// For the log.
  virtual std::string describe() const = 0;
  virtual std::unique_ptr<DeviceContext> make_context() = 0;
  virtual std::unique_ptr<Updater> make_updater() = 0;
};

}  // namespace copse::detail
