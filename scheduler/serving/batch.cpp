#include "scheduler/serving/batch.h"

#include <iterator>

#include "runtime/fail.h"

namespace copse::detail {

void Batch::record_last() {
  Request& request = requests.back();
  try {
    if (!graph_) graph_.emplace(static_cast<Engine&>(*this));
    // Random numbers depend on the request's number, and not on the batch that it falls into.
    const std::uint64_t number = request.ticket.second;
    graph_->set_random_step(narrow(number >> 32U));
    graph_->begin_sample(narrow(number));
    request.outputs = request.sample(*graph_);
    for (const Expr output : request.outputs) {
      if (&Tape::of(output, "request").graph() != &*graph_) {
        fail("request", "its sample returned an Expr from another graph");
      }
    }
  } catch (...) {
    request.fail(&QueueStats::Failures::recording, std::current_exception());
  }
}

void Batch::run() {
  try {
    if (!requests.empty()) run_together();
  } catch (...) {
    run_apart();
  }
  graph_.reset();
}

void Batch::run_together() {
  outputs_.clear();
  for (const Request& request : requests) {
    outputs_.insert(outputs_.end(), request.outputs.begin(), request.outputs.end());
  }
  std::vector<Tensor> values = graph_->infer(outputs_);
  auto next = std::make_move_iterator(values.begin());
  for (Request& request : requests) {
    request.values.assign(next, next + std::ssize(request.outputs));
    next += std::ssize(request.outputs);
  }
}

// An evaluation that throws leaves the graph as it was, so nothing is recorded again.
void Batch::run_apart() {
  for (Request& request : requests) {
    try {
      tape_->evaluator().reset();  // Others' values would count against the memory limit.
      request.values = graph_->infer(request.outputs);
    } catch (...) {
      request.fail(&QueueStats::Failures::running, std::current_exception());
    }
  }
}

std::shared_ptr<Tape> Batch::lend_tape() {
  std::shared_ptr<Tape> tape = executor_.lend_tape();
  tape->lend();
  tape_ = tape.get();
  return tape;
}

}  // namespace copse::detail
