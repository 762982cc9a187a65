#pragma once

// What the layers share.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include <copse/cells.h>

#include "runtime/support/fail.h"

namespace copse::detail {

/// PyTorch's usual start for a weight or a bias.
inline Initializer scaled_for(Index inputs) {
  return init::uniform(1 / std::sqrt(static_cast<float>(std::max<Index>(inputs, 1))));
}

/// The name of a layer's part. A layer with no name is the whole model, as in a state dict.
inline std::string part_name(const std::string& layer, const char* part) {
  return layer.empty() ? part : layer + "." + part;
}

/// Returns `rate` if it is between 0 and 1.
inline double checked_rate(double rate, std::string_view layer, const char* role) {
  if (!(rate >= 0 && rate <= 1)) fail(layer, "the {} {} is not between 0 and 1", role, rate);
  return rate;
}

// One step of a cell, given its weights' products with the input and with the state.
LstmState lstm_step(Expr of_input, Expr of_state, Expr c);
Expr gru_step(Expr of_input, Expr of_state, Expr h);

}  // namespace copse::detail
