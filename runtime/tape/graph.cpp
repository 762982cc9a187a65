// The members that record an op are in ops/graph.cpp, and the public constructor is in
// scheduler/executor.cpp.

#include <copse/graph.h>

#include "runtime/support/fail.h"
#include "runtime/tape/recorder.h"

namespace copse {

using detail::Keep;
using detail::NodeId;

namespace {

std::vector<NodeId> list_nodes(detail::Tape& tape, std::span<const Expr> values, const char* op) {
  const auto nodes = tape.nodes_of(values, op);
  return {nodes.begin(), nodes.end()};
}

}  // namespace

Graph::Graph(std::shared_ptr<detail::Tape> tape) : tape_(std::move(tape)) { tape_->attach(*this); }

void Graph::begin_sample(std::uint32_t id) { tape_->begin_sample(id); }

void Graph::set_random_step(std::uint32_t step) { tape_->set_random_step(step); }

void Graph::evaluate(std::span<const Expr> outputs, CallSite site) {
  tape_->note_read(site);
  tape_->evaluate(list_nodes(*tape_, outputs, "evaluate"), Keep::everything);
}

std::vector<Tensor> Graph::infer(std::span<const Expr> outputs, CallSite site) {
  tape_->note_read(site);
  const auto nodes = list_nodes(*tape_, outputs, "infer");
  tape_->evaluate(nodes, Keep::outputs);
  std::vector<Tensor> tensors;
  tensors.reserve(nodes.size());
  for (const NodeId node : nodes) tensors.push_back(tape_->read(node));
  return tensors;
}

void Graph::infer(std::span<const Expr> outputs, std::span<float> values, CallSite site) {
  tape_->note_read(site);
  const auto nodes = list_nodes(*tape_, outputs, "infer");
  std::size_t total = 0;
  for (const NodeId& node : nodes) {
    if (const DType dtype = detail::dtype_of(tape_->nodes()[node].type); dtype != DType::float32) {
      detail::fail("infer", "the buffer holds float32, but output {} is {}", &node - nodes.data(),
                   dtype);
    }
    total += tape_->shape_of(node).size();
  }
  if (total != values.size()) {
    detail::fail("infer", "the outputs have {} elements, but the buffer holds {}", total,
                 values.size());
  }
  tape_->evaluate(nodes, Keep::outputs);
  for (const NodeId node : nodes) {
    const std::size_t size = tape_->shape_of(node).size();
    tape_->evaluator().read(node, std::as_writable_bytes(values.first(size)));
    values = values.subspan(size);
  }
}

std::string Graph::explain(std::span<const Expr> outputs) {
  return tape_->evaluator().explain(tape_->nodes_of(outputs, "explain"));
}

Index Graph::size() const { return tape_->nodes().size(); }

void Graph::clear() {
  if (tape_->context().lent) {
    detail::fail("clear", "a sample, a loop or a traced cell does not own its graph");
  }
  tape_->clear();
}

}  // namespace copse
