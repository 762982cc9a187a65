#include "scheduler/serving/batch.h"

#include <algorithm>
#include <ranges>

#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// Notes the failure of a request whose function has thrown. If that is `refusal`, the error of the
/// round that it waited for, then it failed in running and not in recording.
void settle(Request& request, const std::exception_ptr& refusal) {
  if (const std::exception_ptr& error = request.progress->error()) {
    request.fail(
        error == refusal ? &QueueStats::Failures::running : &QueueStats::Failures::recording,
        error);
  }
}

}  // namespace

void Batch::record(Request& request) {
  try {
    reads_.reserve(++recorded_);  // So that running cannot throw.
    if (!graph_) graph_.emplace(executor_.lend_recorder());
    // Random numbers depend on the request's number, and not on the batch that it falls into.
    const std::uint64_t number = request.ticket.second;
    graph_->set_random_step(narrow(number >> 32U));
    request.progress.emplace(Recorder::of(*graph_), collector_,
                             RecordingContext{.sample = narrow(number)},
                             [this, &request] { call_sample(request); });
    settle(request, nullptr);
  } catch (...) {
    request.fail(&QueueStats::Failures::recording, std::current_exception());
  }
}

void Batch::call_sample(Request& request) {
  for (const Expr output : request.sample(*graph_)) {
    if (&Recorder::of(output, "request").graph() != &*graph_) {
      fail("request", "its sample returned an Expr from another graph");
    }
    request.outputs.nodes.emplace_back(output.id());
  }
}

void Batch::resume() {
  for (Request& request : requests) {
    if (!request.progress) {
      record(request);
      continue;
    }
    const std::exception_ptr refusal = request.progress->pending_read().error;
    request.progress->resume();
    settle(request, refusal);
  }
}

bool Batch::out_of_stacks() {
  return graph_ && !Recorder::of(*graph_).evaluator().stacks().has_room();
}

void Batch::run(Requests& finished) {
  reads_.clear();
  for (Request& request : requests) reads_.push_back(&request.pending_read());
  const bool together = requests.empty() || evaluate_together(Recorder::of(*graph_), reads_);
  for (auto next = requests.begin(); next != requests.end();) {
    const auto request = next++;
    if (!together) run_alone(*request);
    if (!request->progress->finished()) continue;
    read_values(*request);
    finished.splice(finished.end(), requests, request);
  }
  if (requests.empty()) {
    graph_.reset();
    recorded_ = 0;
    collector_ = {};
  } else {
    collect_if_due();
  }
}

void Batch::collect_if_due() try {
  Recorder& recorder = Recorder::of(*graph_);
  const auto standing = [](Request & request) -> auto& { return request.progress->standing(); };
  if (!collector_.is_time_to_collect(recorder.evaluator(),
                                     std::views::transform(requests, standing))) {
    return;
  }
  recorder.release(recorder.tape().nodes.ids());  // The rest is of requests that have left.
  recorder.drop_released();
} catch (const std::bad_alloc&) {  // The next gathering tries again.
}

// A round that throws leaves the graph as it was, so nothing is recorded again.
void Batch::run_alone(Request& request) {
  Recorder& recorder = Recorder::of(*graph_);
  if (evaluate_alone(recorder, request.pending_read())) return;
  try {
    std::rethrow_exception(request.pending_read().error);
  } catch (const GraphMemoryFull&) {
    // Requests that still need the freed values compute them again.
    recorder.evaluator().reset_rounds();
    evaluate_alone(recorder, request.pending_read());
  } catch (...) {  // The request's own fault, which stays with it.
  }
}

void Batch::read_values(Request& request) {
  try {
    if (request.outputs.error) std::rethrow_exception(request.outputs.error);
    for (const NodeId node : request.outputs.nodes) {
      request.values.push_back(Recorder::of(*graph_).read(node));
    }
  } catch (...) {
    request.fail(&QueueStats::Failures::running, std::current_exception());
  }
}

Batch& Rotation::next() {
  const auto open =
      std::ranges::count_if(batches_, [&](const Batch& batch) { return is_open(batch); });
  if (open == 0) batches_.emplace_back(executor_);
  if (open > 1 && batches_.front().requests.empty()) batches_.pop_front();
  batches_.splice(batches_.end(), batches_, batches_.begin());
  return batches_.back();
}

Index Rotation::size() const {
  Index size = 0;
  for (const Batch& batch : batches_) size += std::ssize(batch.requests);
  return size;
}

}  // namespace copse::detail
