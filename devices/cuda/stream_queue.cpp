#include "devices/cuda/stream_queue.h"

#include <algorithm>

#include "runtime/ir/custom_kernel.h"
#include "runtime/ir/row_refused.h"

namespace copse::detail::cuda {

void StreamQueue::begin(const Executable& executable, Upload& upload) {
  executable_ = &executable;
  report_ = {.uploads = 1};
  upload.send(streams_[0]);
  // It waits for the latest weights and, only if it adds to gradients, for other graphs' plans.
  const bool accumulates =
      std::ranges::count(executable.plan.placements, Storage::none, &Placement::storage) > 0;
  crossing_->record(accumulates ? driver_.plans.join() : kMainStream);
  crossing_->hold(streams_[0]);
  if (tracing_ == Tracing::times) timer_.begin_plan(streams_[0]);
  if (tracing_ != Tracing::off) plan_range_.emplace(driver_, "copse plan");
}

void StreamQueue::queue(StepId id) {
  const auto& [code, plan, bindings] = *executable_;
  const Stream stream = streams_[order_[id].stream];
  wait_for(order_[id].waits_for, order_[id].stream);
  std::optional<ProfilerRange> range;
  if (tracing_ != Tracing::off) {
    range.emplace(driver_, info(code[plan.leader(plan.steps[id])].op).name);
  }
  if (tracing_ == Tracing::times) timer_.begin_step(id, stream);
  for (const Command& command : lowering_.commands(id)) {
    std::visit([&](const auto& each) { submit(stream, each); }, command);
  }
  if (tracing_ == Tracing::times) timer_.end_step(stream);
  unjoined_.set(order_[id].stream);
}

RunReport StreamQueue::finish() {
  if (const auto check = lowering_.last_error_check()) submit(streams_[0], *check);
  end_plan();
  if (tracing_ == Tracing::times) {
    done_->wait();
    report_.tiles = timer_.end_plan();
  }
  plan_range_.reset();
  return report_;
}

void StreamQueue::abandon() {
  plan_range_.reset();
  unjoined_.set();  // The step that failed may have queued some of its commands.
  end_plan();
}

void StreamQueue::download(std::span<std::byte> to, Address from) {
  done_->hold(read_stream_);
  download_now(driver_, read_stream_, to, from);
}

void StreamQueue::submit(Stream stream, const Launch& launch) {
  driver_.launch(stream, launch);
  ++report_.launches;
}

void StreamQueue::submit(Stream stream, const Gemm& gemm) {
  driver_.multiply(stream, gemm);
  ++report_.launches;
}

void StreamQueue::submit(Stream stream, const HostCall& call) {
  const Code& code = executable_->code;
  const Instruction& instruction = code[call.value];
  const std::size_t rows = instruction.rows;
  const Buffer operands(call.floats);
  const Buffer result = Buffer::zeros(rows * instruction.width);

  std::vector<const float*> addresses;
  const auto add_rows = [&](const float* first, std::size_t width) {
    for (std::size_t row = 0; row < rows; ++row) addresses.push_back(first + row * width);
  };
  // One copy for each operand, since the padding between them has never been written.
  std::size_t offset = 0;
  for (const Operand& operand : code.operands(call.value)) {
    const auto values = operands.span().subspan(offset, rows * operand.width);
    download_now(driver_, stream, std::as_writable_bytes(values), advance(call.operands, offset));
    add_rows(values.data(), operand.width);
    offset += StagingBuffer::padded(values.size());
  }
  add_rows(result.data(), instruction.width);
  instruction.attributes.custom->run(code, call.value, 0, addresses);
  upload_now(driver_, stream, call.result, std::as_bytes(result.span()));
  ++report_.host_steps;
  ++report_.uploads;
}

// A bad index may have been found on any stream, so this waits for all of them.
void StreamQueue::submit(Stream /*stream*/, const ErrorCheck& check) {
  join();
  IndexError error;
  download_now(driver_, streams_[0], std::as_writable_bytes(std::span(&error, 1)), check.error);
  if (error.claimed != 0) throw bad_index(executable_->code, error.value, error.row, error.index);
}

void StreamQueue::wait_for(StreamOrder::Streams others, std::uint32_t waiter) {
  for (std::uint32_t other = 0; other < kWorkStreams; ++other) {
    if (!others[other] || other == waiter) continue;
    crossing_->record(streams_[other]);
    crossing_->hold(streams_[waiter]);
  }
  if (waiter == 0) unjoined_ &= ~others;
}

void StreamQueue::join() { wait_for(unjoined_, 0); }

void StreamQueue::end_plan() {
  join();
  done_->record(streams_[0]);
  driver_.plans.add(*done_);
}

}  // namespace copse::detail::cuda
