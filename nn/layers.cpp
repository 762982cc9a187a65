#include <algorithm>
#include <array>
#include <cmath>
#include <memory_resource>
#include <vector>

#include <copse/layers.h>
#include <copse/tree_lstm.h>

#include "nn/gates.h"
#include "runtime/support/access.h"

namespace copse {
namespace {

Initializer scaled_for(Index inputs) {
  return init::uniform(1 / std::sqrt(static_cast<float>(std::max<Index>(inputs, 1))));
}

void stack_gates(const Parameter& weight, std::size_t gates) {
  detail::Gates::of(*detail::state_of(weight)).count = gates;
}

LstmState output(Expr gate, Expr c) { return {sigmoid(gate) * tanh(c), c}; }

}  // namespace

Linear::Linear(ParameterSet& parameters, const std::string& name, Index inputs, Index outputs)
    : weight(parameters.add(name + ".weight", {outputs, inputs}, scaled_for(inputs))),
      bias(parameters.add(name + ".bias", {outputs}, scaled_for(inputs))) {}

detail::CellWeights::CellWeights(ParameterSet& parameters, const std::string& name, Index inputs,
                                 Index hidden, Index gates)
    : weight_ih(parameters.add(name + ".weight_ih", {gates * hidden, inputs}, scaled_for(hidden))),
      weight_hh(parameters.add(name + ".weight_hh", {gates * hidden, hidden}, scaled_for(hidden))),
      bias_ih(parameters.add(name + ".bias_ih", {gates * hidden}, scaled_for(hidden))),
      bias_hh(parameters.add(name + ".bias_hh", {gates * hidden}, scaled_for(hidden))) {
  stack_gates(weight_ih, gates);
  stack_gates(weight_hh, gates);
}

LstmState LstmCell::initial(Graph& graph) const {
  const Expr zeros = weights_.zeros(graph);
  return {zeros, zeros};
}

LstmState LstmCell::operator()(Expr x, const LstmState& state) const {
  const auto [i, f, g, o] = split<4>(weights_.of_input(x) + weights_.of_state(state.h));
  return output(o, sigmoid(f) * state.c + sigmoid(i) * tanh(g));
}

Expr GruCell::operator()(Expr x, Expr h) const {
  const auto [x_r, x_z, x_n] = split<3>(weights_.of_input(x));
  const auto [h_r, h_z, h_n] = split<3>(weights_.of_state(h));
  const Expr candidate = tanh(x_n + sigmoid(x_r + h_r) * h_n);
  return candidate + sigmoid(x_z + h_z) * (h - candidate);
}

BinaryTreeLstm::BinaryTreeLstm(ParameterSet& parameters, Index inputs, Index hidden,
                               const std::string& prefix)
    : leaf_(parameters, prefix + "leaf", inputs, 3 * hidden),
      inner_(parameters, prefix + "inner", 2 * hidden, 5 * hidden) {
  stack_gates(leaf_.weight, 3);
  stack_gates(inner_.weight, 5);
}

LstmState BinaryTreeLstm::leaf(Expr x) const {
  const auto [i, o, u] = split<3>(leaf_(x));
  return output(o, sigmoid(i) * tanh(u));
}

LstmState BinaryTreeLstm::inner(const LstmState& left, const LstmState& right) const {
  const auto [i, o, u, f_left, f_right] = split<5>(inner_(cat({left.h, right.h})));
  return output(o, sigmoid(i) * tanh(u) + sigmoid(f_left) * left.c + sigmoid(f_right) * right.c);
}

ChildSumTreeLstm::ChildSumTreeLstm(ParameterSet& parameters, Index inputs, Index hidden,
                                   const std::string& prefix)
    : input_(parameters, prefix + "input", inputs, 4 * hidden),
      children_(
          parameters.add(prefix + "children.weight", {3 * hidden, hidden}, scaled_for(hidden))),
      forget_(parameters.add(prefix + "forget.weight", {hidden, hidden}, scaled_for(hidden))) {
  stack_gates(input_.weight, 4);
  stack_gates(children_, 3);
}

LstmState ChildSumTreeLstm::operator()(Expr x, std::span<const LstmState> children) const {
  const auto [i, o, u, f] = split<4>(input_(x));
  if (children.empty()) return output(o, sigmoid(i) * tanh(u));

  // Most nodes have few children, and their lists need no heap.
  std::array<std::byte, 1024> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<Expr> outputs(children.size(), &memory);
  std::pmr::vector<Expr> memories(children.size(), &memory);
  for (std::size_t k = 0; k < children.size(); ++k) {
    outputs[k] = children[k].h;
    memories[k] = sigmoid(f + linear(children[k].h, forget_)) * children[k].c;
  }
  const auto [s_i, s_o, s_u] = split<3>(linear(sum(outputs), children_));
  return output(o + s_o, sigmoid(i + s_i) * tanh(u + s_u) + sum(memories));
}

}  // namespace copse
