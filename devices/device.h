#pragma once

// What the scheduler asks of a device. A device sees executables, and never a tape or an executor.

#include <memory>
#include <span>
#include <string>
#include <thread>
#include <variant>

#include "devices/update.h"
#include "runtime/ir/executable.h"
#include "runtime/support/buffer.h"
#include "runtime/support/clock.h"
#include "runtime/support/work_board.h"

namespace copse::detail {

/// What a device is to measure.
enum class Tracing : std::uint8_t {
  off,
  ranges,  ///< Name plans and steps for the vendor's profiler, if there is one.
  times,   ///< Also time every tile.
};

/// What runs one thing at a time, and so is one row of a timeline: a thread, or a GPU's stream.
using Track = std::variant<std::thread::id, std::uint32_t>;

/// When a tile of a step ran, and where.
struct TileTime {
  StepId step;
  Track track;
  Instant begin, end;
};

/// What running a plan took.
struct RunReport {
  std::span<const TileTime> tiles;  ///< With `Tracing::times`. Valid until the next plan.
  // Calls into a GPU's driver, and steps that the host had to run for it. All zero on the CPU.
  Index launches = 0, uploads = 0, host_steps = 0;
};

/// One graph's memory on a device, and the running of its plans. A plan is run by `prepare`,
/// `begin`, `run` for each tile of each step, and `finish`; or `abandon`, if anything after `begin`
/// throws. Only `run` and `tile_count` may be called by several threads at once.
class DeviceContext {
 public:
  virtual ~DeviceContext() = default;

  /// Whether `run` only queues work. If so, it gets whole steps, in the plan's order, on one
  /// thread, and must honour the plan's edges itself. If not, a step has finished when its tiles
  /// return.
  virtual bool is_asynchronous() const = 0;
  /// Whether its programs may hold products by weights.
  virtual bool fuses_products() const { return false; }

  /// Returns how many floats of scratch the plan needs on so many threads, beside its kept and
  /// temporary values. It allocates none of them, so the plan can still be refused. The executable
  /// must live until the plan has been finished or abandoned.
  virtual std::size_t prepare(const Executable& executable, std::size_t threads) = 0;
  /// Finds the plan's memory, and fetches its parameters. `slack` holds for each of its kept
  /// values, its temporaries and its scratch.
  virtual void begin(const Executable& executable, Slack slack) = 0;
  /// How many tiles a step is worth cutting into, when `threads` threads could take them: at most
  /// `WorkBoard::kMostTiles`. They write disjoint memory, and no result depends on their number.
  virtual std::size_t tile_count(StepId id, std::size_t threads) const = 0;
  /// `thread` numbers the caller within the executor's team. It may throw `RowRefused`.
  virtual void run(StepId id, Tile tile, std::size_t thread) = 0;
  /// Returns once no row can be refused any more. Queued work may still be running.
  virtual RunReport finish() = 0;
  virtual void abandon() = 0;

  /// Adds the kept values of the plan just run to those of earlier ones. Without this call, the
  /// next plan takes their memory.
  virtual void keep(const Plan& plan) = 0;
  /// Copies out elements of a kept value, waiting for them if need be.
  virtual void read(const Code& code, Ref from, std::span<std::byte> bytes) = 0;
  /// Likewise from a `DeviceMemory`.
  virtual void read_at(DeviceAddress from, std::span<std::byte> bytes) = 0;
  /// A hint that a plan will soon read from there.
  virtual void prefetch(DeviceAddress /*address*/) const {}
  /// Where elements of a kept value are.
  virtual DeviceAddress address_of(const Code& code, Ref ref) const = 0;
  /// Drops all values, and keeps their memory for the next graph.
  virtual void reset() = 0;
};

/// Floats that belong to no graph. They may outlive their device.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  virtual DeviceAddress address() const = 0;
};

struct DeviceCopy {
  DeviceAddress from, to;
  std::size_t floats;
};

/// How a device compares with the core that the profile's estimates are for.
struct DeviceSpeed {
  double products = 1, cheap_ops = 1;  ///< How many times as fast it runs them.
  double launches = 1;                 ///< Likewise for starting a step.
};

/// Where plans run. Threads may share one, and it must outlive what it makes.
class Device {
 public:
  virtual ~Device() = default;

  /// For the log.
  virtual std::string describe() const = 0;
  /// The precision of its products by a weight, and what runs them.
  virtual std::string name_products() const = 0;
  virtual DeviceSpeed nominal_speed() const = 0;
  /// The flops per second of one thread's products at their best, or 0 if it cannot tell.
  virtual double measure_peak() const = 0;
  virtual std::unique_ptr<DeviceContext> make_context() = 0;
  virtual std::unique_ptr<Updater> make_updater() = 0;

  virtual std::unique_ptr<DeviceMemory> allocate(std::size_t floats) = 0;
  /// The copies follow all plans so far, and have ended when it returns. None reads what another
  /// writes.
  virtual void copy(std::span<const DeviceCopy> copies) = 0;
};

}  // namespace copse::detail
