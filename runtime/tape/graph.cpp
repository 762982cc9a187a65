// The members that record an op are in ops/graph.cpp, and the public constructor is in
// scheduler/executor.cpp.

#include <copse/graph.h>

#include "runtime/support/fail.h"
#include "runtime/tape/recorder.h"

namespace copse {

using detail::Keep;
using detail::narrow;
using detail::NodeId;

namespace {

std::vector<NodeId> list_nodes(detail::Recorder& recorder, std::span<const Expr> values,
                               const char* op) {
  const auto nodes = recorder.nodes_of(values, op);
  return {nodes.begin(), nodes.end()};
}

}  // namespace

Graph::Graph(std::shared_ptr<detail::Recorder> recorder) : recorder_(std::move(recorder)) {
  recorder_->attach(*this);
}

void Graph::begin_sample(std::uint32_t id) { recorder_->begin_sample(id); }

void Graph::set_random_step(std::uint32_t step) { recorder_->set_random_step(step); }

void Graph::evaluate(std::span<const Expr> outputs, CallSite site) {
  recorder_->note_read(site);
  recorder_->evaluate(list_nodes(*recorder_, outputs, "evaluate"), Keep::everything);
}

std::vector<Tensor> Graph::infer(std::span<const Expr> outputs, CallSite site) {
  recorder_->note_read(site);
  const auto nodes = list_nodes(*recorder_, outputs, "infer");
  recorder_->evaluate(nodes, Keep::outputs);
  std::vector<Tensor> tensors;
  tensors.reserve(nodes.size());
  for (const NodeId node : nodes) tensors.push_back(recorder_->read(node));
  return tensors;
}

void Graph::infer(std::span<const Expr> outputs, std::span<float> values, CallSite site) {
  recorder_->note_read(site);
  const auto nodes = list_nodes(*recorder_, outputs, "infer");
  std::size_t total = 0;
  for (const NodeId& node : nodes) {
    if (const DType dtype = detail::dtype_of(recorder_->tape().nodes[node].type);
        dtype != DType::float32) {
      detail::fail("infer", "the buffer holds float32, but output {} is {}", &node - nodes.data(),
                   dtype);
    }
    total += recorder_->tape().shape_of(node).size();
  }
  if (total != values.size()) {
    detail::fail("infer", "the outputs have {} elements, but the buffer holds {}", total,
                 values.size());
  }
  recorder_->evaluate(nodes, Keep::outputs);
  for (const NodeId node : nodes) {
    const std::size_t size = recorder_->tape().shape_of(node).size();
    recorder_->evaluator().read(node, std::as_writable_bytes(values.first(size)));
    values = values.subspan(size);
  }
}

std::string Graph::explain(std::span<const Expr> outputs) {
  return recorder_->evaluator().explain(recorder_->nodes_of(outputs, "explain"));
}

Index Graph::size() const { return narrow(recorder_->tape().nodes.size()); }

void Graph::release() {
  recorder_->evaluator("release its graph");
  if (detail::Waiter* sample = recorder_->context().waiter) return sample->release();
  recorder_->release(recorder_->tape().nodes.ids());
  recorder_->drop_released();
}

void Graph::clear() {
  if (recorder_->context().lent) {
    detail::fail("clear", "a sample, a loop or a traced cell does not own its graph");
  }
  recorder_->clear();
}

}  // namespace copse
