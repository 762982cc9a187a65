#include <array>

#include <copse/recurrent.h>

#include "nn/layers/parts.h"
#include "ops/recording/record.h"

namespace copse {

using namespace detail;

namespace {

/// The vectors that a cell passes from step to step. The first is its output.
template <std::size_t Count>
using Carried = std::array<Expr, Count>;

/// Records one direction of one layer, and returns its outputs. `step(the input's product, the
/// state's product, the state)` gives the next state.
template <std::size_t Count, class Step>
Expr sweep(const CellWeights& cell, Expr x, bool backwards, Carried<Count>& state,
           const Step& step) {
  const Index steps = x.shape()[0];
  if (steps == 0) return x.graph().zeros({0, cell.weight_hh.shape()[1]}, x.dtype());
  const Expr of_inputs = cell.of_input(x);  // One product serves all steps.
  std::vector<Expr> outputs(steps);
  for (Index i = 0; i < steps; ++i) {
    const Index t = backwards ? steps - 1 - i : i;
    state = step(select(of_inputs, 0, t), cell.of_state(state[0]), state);
    outputs[t] = state[0];
  }
  return stack(outputs);
}

/// Records all layers. It returns their outputs and their last states.
template <std::size_t Count, class Step>
std::pair<Expr, Carried<Count>> run_stack(const CellStack& layers, const Argument& input,
                                          const std::optional<Carried<Count>>& initial,
                                          bool training, const Step& step) {
  const auto& [options, cells] = layers;
  const Index width = cells.front().weight_ih.shape()[1];
  if (input.rank() != 2 || input.shape()[1] != width) {
    input.fail("takes shape [steps, {}], but got {} in sample {}", width, input.shape(),
               input.sample());
  }
  const Shape state_shape{std::ssize(cells), cells.front().weight_hh.shape()[1]};
  for (std::size_t i = 0; initial && i < Count; ++i) {
    if (const Shape given = input.beside((*initial)[i]).shape(); given != state_shape) {
      input.fail("the initial state must have shape {}, but has {}", state_shape, given);
    }
  }

  Expr x = input;
  std::array<std::vector<Expr>, Count> last;
  const auto run_cell = [&](bool backwards) {
    const Index row = std::ssize(last[0]);
    Carried<Count> state;
    for (std::size_t i = 0; i < Count; ++i) {
      state[i] = initial ? select((*initial)[i], 0, row) : cells[row].zeros(x.graph());
    }
    const Expr outputs = sweep(cells[row], x, backwards, state, step);
    for (std::size_t i = 0; i < Count; ++i) last[i].push_back(state[i]);
    return outputs;
  };
  for (Index layer = 0; layer < options.layers; ++layer) {
    if (layer > 0) x = dropout(x, options.dropout, training);
    const Expr ahead = run_cell(false);
    x = options.bidirectional ? cat(ahead, run_cell(true), 1) : ahead;
  }
  Carried<Count> states;
  for (std::size_t i = 0; i < Count; ++i) states[i] = stack(last[i]);
  return {x, states};
}

}  // namespace

CellStack::CellStack(ParameterSet& parameters, const std::string& name, Index inputs, Index hidden,
                     Index gates, const RecurrentOptions& settings)
    : options(settings) {
  const char* kind = gates == 4 ? "Lstm" : "Gru";
  if (options.layers < 1) fail(kind, "needs at least 1 layer, but got {}", options.layers);
  checked_rate(options.dropout, kind, "dropout rate");
  const std::string prefix = part_name(name, "");
  for (Index layer = 0; layer < options.layers; ++layer) {
    const std::string suffix = fmt::format("_l{}", layer);
    cells.emplace_back(parameters, prefix, suffix, inputs, hidden, gates);
    if (options.bidirectional) {
      cells.emplace_back(parameters, prefix, suffix + "_reverse", inputs, hidden, gates);
    }
    inputs = options.bidirectional ? 2 * hidden : hidden;
  }
}

Lstm::Result Lstm::operator()(Expr x, const std::optional<LstmState>& initial,
                              bool training) const {
  const auto step = [](Expr of_input, Expr of_state, const Carried<2>& state) {
    const auto [h, c] = lstm_step(of_input, of_state, state[1]);
    return Carried<2>{h, c};
  };
  const auto start = initial ? std::optional(Carried<2>{initial->h, initial->c}) : std::nullopt;
  const auto [outputs, last] = run_stack(stack_, Composite(x, "Lstm"), start, training, step);
  return {outputs, {last[0], last[1]}};
}

Gru::Result Gru::operator()(Expr x, std::optional<Expr> initial, bool training) const {
  const auto step = [](Expr of_input, Expr of_state, const Carried<1>& state) {
    return Carried<1>{gru_step(of_input, of_state, state[0])};
  };
  const auto start = initial ? std::optional(Carried<1>{*initial}) : std::nullopt;
  const auto [outputs, last] = run_stack(stack_, Composite(x, "Gru"), start, training, step);
  return {outputs, last[0]};
}

}  // namespace copse
