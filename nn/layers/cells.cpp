#include <array>
#include <memory_resource>
#include <vector>

#include <copse/tree_lstm.h>

#include "nn/gates.h"
#include "nn/layers/parts.h"
#include "ops/recording/record.h"
#include "runtime/support/access.h"

namespace copse {
namespace {

using detail::scaled_for;

void stack_gates(const Parameter& weight, std::size_t gates) {
  detail::Gates::of(*detail::state_of(weight)).count = gates;
}

LstmState output(Expr gate, Expr c) { return {sigmoid(gate) * tanh(c), c}; }

}  // namespace

detail::CellWeights::CellWeights(ParameterSet& parameters, const std::string& prefix,
                                 const std::string& suffix, Index inputs, Index hidden, Index gates)
    : weight_ih(parameters.add(prefix + "weight_ih" + suffix, {gates * hidden, inputs},
                               scaled_for(hidden))),
      weight_hh(parameters.add(prefix + "weight_hh" + suffix, {gates * hidden, hidden},
                               scaled_for(hidden))),
      bias_ih(parameters.add(prefix + "bias_ih" + suffix, {gates * hidden}, scaled_for(hidden))),
      bias_hh(parameters.add(prefix + "bias_hh" + suffix, {gates * hidden}, scaled_for(hidden))) {
  stack_gates(weight_ih, gates);
  stack_gates(weight_hh, gates);
}

LstmState LstmCell::initial(Graph& graph) const {
  const Expr zeros = weights_.zeros(graph);
  return {zeros, zeros};
}

LstmState detail::lstm_step(Expr of_input, Expr of_state, Expr c) {
  const auto [i, f, g, o] = split<4>(of_input + of_state, -1);
  return output(o, sigmoid(f) * c + sigmoid(i) * tanh(g));
}

LstmState LstmCell::operator()(Expr x, const LstmState& state) const {
  const detail::Composite op(x, "LstmCell");
  const Expr of_input = weights_.of_input(x);
  return detail::lstm_step(of_input, weights_.of_state(state.h), state.c);
}

Expr detail::gru_step(Expr of_input, Expr of_state, Expr h) {
  const auto [x_r, x_z, x_n] = split<3>(of_input, -1);
  const auto [h_r, h_z, h_n] = split<3>(of_state, -1);
  const Expr candidate = tanh(x_n + sigmoid(x_r + h_r) * h_n);
  return candidate + sigmoid(x_z + h_z) * (h - candidate);
}

Expr GruCell::operator()(Expr x, Expr h) const {
  const detail::Composite op(x, "GruCell");
  const Expr of_input = weights_.of_input(x);
  return detail::gru_step(of_input, weights_.of_state(h), h);
}

BinaryTreeLstm::BinaryTreeLstm(ParameterSet& parameters, Index inputs, Index hidden,
                               const std::string& prefix)
    : leaf_(parameters, prefix + "leaf", inputs, 3 * hidden),
      inner_(parameters, prefix + "inner", 2 * hidden, 5 * hidden) {
  stack_gates(leaf_.weight, 3);
  stack_gates(inner_.weight, 5);
}

LstmState BinaryTreeLstm::leaf(Expr x) const {
  const auto [i, o, u] = split<3>(leaf_(x), -1);
  return output(o, sigmoid(i) * tanh(u));
}

LstmState BinaryTreeLstm::inner(const LstmState& left, const LstmState& right) const {
  const auto [i, o, u, f_left, f_right] = split<5>(inner_(cat({left.h, right.h}, -1)), -1);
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
  const auto [i, o, u, f] = split<4>(input_(x), -1);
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
  const auto [s_i, s_o, s_u] = split<3>(linear(sum(outputs), children_), -1);
  return output(o + s_o, sigmoid(i + s_i) * tanh(u + s_u) + sum(memories));
}

}  // namespace copse
