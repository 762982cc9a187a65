#include "devices/cuda/stream_loop.h"

#include "runtime/ir/custom_kernel.h"
#include "runtime/support/float_mode.h"
#include "scheduler/execution/step_event.h"

namespace copse::detail::cuda {
namespace {

/// A named stretch of time for NVIDIA's profilers, if the executor profiles.
class Range {
 public:
  Range(Driver& driver, const ExecutorOptions& options, const char* name)
      : driver_(options.profiling == Profiling::off ? nullptr : &driver) {
    if (driver_ != nullptr) driver_->begin_range(name);
  }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() {
    if (driver_ != nullptr) driver_->end_range();
  }

 private:
  Driver* driver_;
};

}  // namespace

DeviceCalls StreamLoop::run(const Code& code, const Plan& plan, const StreamOrder& order,
                            const Lowering& lowering) {
  const Range range(driver_, options_, "copse plan");
  const bool timed = options_.profiling == Profiling::trace;
  calls_ = {};
  if (timed) timer_.begin_plan();
  try {
    for (StepId id = 0; id < plan.steps.size(); ++id) {
      const auto& [stream, others] = order[id];
      wait_for(others, stream);
      if (timed) timer_.begin_step(id, stream);
      run_step(code, plan, id, stream, lowering.commands(id));
      if (timed) timer_.end_step(stream);
      astray_.set(stream);
    }
    if (const auto verdict = lowering.last_verdict()) hear(code, *verdict);
  } catch (...) {
    astray_.set();
    join();
    throw;
  }
  join();
  done_->record(kMainStream);
  if (timed) {
    done_->wait();
    timer_.end_plan();
  }
  return calls_;
}

void StreamLoop::run_step(const Code& code, const Plan& plan, StepId id, Stream stream,
                          std::span<const Command> commands) {
  const Range range(driver_, options_, info(code[plan.leader(plan.steps[id])].op).name);
  notify(options_, code, plan, id, false);
  for (const Command& command : commands) {
    if (const auto* launch = std::get_if<Launch>(&command)) {
      driver_.launch(stream, *launch);
      ++calls_.launches;
    } else if (const auto* gemm = std::get_if<Gemm>(&command)) {
      driver_.multiply(stream, *gemm);
      ++calls_.launches;
    } else if (const auto* call = std::get_if<HostCall>(&command)) {
      run_on_host(code, stream, *call);
    } else {
      hear(code, std::get<Verdict>(command));
    }
  }
  notify(options_, code, plan, id, true);
}

void StreamLoop::run_on_host(const Code& code, Stream stream, const HostCall& call) {
  const std::size_t rows = code[call.value].rows;
  const Buffer operands(call.floats);
  const Buffer result = Buffer::zeros(rows * code[call.value].width);
  download_now(driver_, stream, std::as_writable_bytes(operands.span()), call.operands);

  std::vector<const float*> addresses;
  const auto add_rows = [&](const float* first, std::size_t width) {
    for (std::size_t row = 0; row < rows; ++row) addresses.push_back(first + row * width);
  };
  const float* next = operands.data();
  for (const Operand& operand : code.operands(call.value)) {
    add_rows(std::exchange(next, next + packed_floats(operand, rows)), operand.width);
  }
  add_rows(result.data(), code[call.value].width);
  {
    const KernelFloatMode mode;
    run_custom_rows(code, call.value, 0, addresses);
  }
  upload_now(driver_, stream, call.result, std::as_bytes(result.span()));
  ++calls_.host_steps;
  ++calls_.uploads;
}

void StreamLoop::hear(const Code& code, const Verdict& verdict) {
  join();
  Refusal refusal;
  download_now(driver_, kMainStream, std::as_writable_bytes(std::span(&refusal, 1)),
               verdict.refusal);
  if (refusal.claimed != 0) throw bad_index(code, refusal.value, refusal.row, refusal.index);
}

void StreamLoop::wait_for(StreamOrder::Streams others, Stream stream) {
  for (Stream other = 0; other < kWorkStreams; ++other) {
    if (!others[other] || other == stream) continue;
    crossing_->record(other);
    crossing_->hold(stream);
  }
  if (stream == kMainStream) astray_ &= ~others;
}

void StreamLoop::join() { wait_for(astray_, kMainStream); }

}  // namespace copse::detail::cuda
