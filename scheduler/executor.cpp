#include <algorithm>

#include <copse/executor.h>

#include "devices/cuda/device.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"
#include "scheduler/executor_state.h"
#include "scheduler/workspace.h"

namespace copse {
namespace detail {
namespace {

/// Checks the options, and replaces each by what will really be used.
ExecutorOptions settled(ExecutorOptions options) {
  if (options.threads < 0) fail("executor", "{} is not a number of threads", options.threads);
  constexpr std::size_t kLeastStack = 1U << 15U, kMostStack = 1U << 31U;
  if (options.sample_stack_bytes < kLeastStack || options.sample_stack_bytes > kMostStack) {
    fail("executor", "sample_stack_bytes is {}, but must be from {} to {}",
         options.sample_stack_bytes, kLeastStack, kMostStack);
  }
  if (options.policy == Policy::none) options.fusion = options.dedup = false;
  // Checking reads every op's value, which fusion would not store.
  if (options.check_finite) options.fusion = false;
  options.threads = ThreadTeam::usable(options.threads);
  options.kernels = cpu::resolve(options.kernels);
  return options;
}

Tracing tracing_for(Profiling profiling) {
  switch (profiling) {
    case Profiling::counters:
      return Tracing::ranges;
    case Profiling::trace:
      return Tracing::times;
    case Profiling::off:
      break;
  }
  return Tracing::off;
}

/// The chosen device, or null for the CPU, which an executor always has.
std::unique_ptr<Device> open_accelerator(const ExecutorOptions& options) {
  switch (options.device) {
    case DeviceKind::cuda:
      return cuda::make_device(options.cuda, options.precision, tracing_for(options.profiling));
    case DeviceKind::cpu:
      break;
  }
  return nullptr;
}

}  // namespace

ExecutorState::ExecutorState(ExecutorOptions options)
    : options_(settled(std::move(options))),
      logger_(options_.log),
      team_(options_.threads),
      cpu_(team_, options_.kernels,
           options_.device == DeviceKind::cpu ? options_.precision : Precision::float32,
           tracing_for(options_.profiling)),
      accelerator_(open_accelerator(options_)) {}

ExecutorState::~ExecutorState() = default;

std::shared_ptr<Workspace> ExecutorState::lend_workspace() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(workspaces_.size() + 1);  // So that giving one back cannot throw.
    idle_.push_back(workspaces_.emplace_back(std::make_unique<Workspace>(*this)).get());
  }
  Workspace* workspace = idle_.back();
  idle_.pop_back();
  lock.unlock();
  workspace->begin_loan();
  return {workspace, [self = shared_from_this()](Workspace* lent) {
            lent->end_loan();
            const std::lock_guard guard(self->mutex_);
            self->idle_.push_back(lent);
          }};
}

std::shared_ptr<Recorder> ExecutorState::lend_recorder() {
  const std::shared_ptr<Workspace> workspace = lend_workspace();
  return {workspace, &workspace->recorder()};
}

std::vector<Profiler*> ExecutorState::profilers() {
  const std::lock_guard lock(mutex_);
  std::vector<Profiler*> all{&updates_};
  for (const auto& workspace : workspaces_) all.push_back(&workspace->profiler());
  return all;
}

Profile ExecutorState::profile() {
  Profile profile = Profiler::profile(profilers());
  if (profile.flops > 0) {
    std::call_once(measures_peak_, [&] { peak_ = device().measure_peak(); });
    // Seconds are summed over threads with graphs of their own, which each use `threads_used`.
    profile.share_of_peak =
        ratio(profile.flops, peak_ * profile.threads_used * profile.seconds.total());
  }
  profile.product_kernel = device().name_products();
  return profile;
}

void ExecutorState::reset_profile() { std::ranges::for_each(profilers(), &Profiler::reset); }

}  // namespace detail

Executor::Executor(ExecutorOptions options)
    : state_(std::make_shared<detail::ExecutorState>(std::move(options))) {
  state_->logger().log(LogLevel::info, "running on {}, with products in {}",
                       state_->device().describe(), state_->device().name_products());
}

const ExecutorOptions& Executor::options() const { return state_->options(); }

Profile Executor::profile() const { return state_->profile(); }

void Executor::reset_profile() { state_->reset_profile(); }

Graph::Graph(Executor& executor) : Graph(detail::state_of(executor)->lend_recorder()) {}

}  // namespace copse
