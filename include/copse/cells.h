#pragma once

// Recurrent cells with PyTorch's parameter names, gate order and layout, so its weights load as
// they are. Each adds `name.weight_ih`, `name.weight_hh`, `name.bias_ih` and `name.bias_hh` to the
// set, uniform within `1 / sqrt(hidden)`.
//
// Wherever a cell takes a vector it also takes a matrix, whose rows it treats one by one.

#include <string>

#include <copse/layers.h>

namespace copse {

/// Both are `[hidden]`.
struct LstmState {
  Expr h;  ///< The output.
  Expr c;  ///< The memory.
};

namespace detail {

struct CellWeights {
  CellWeights(ParameterSet& parameters, const std::string& prefix, const std::string& suffix,
              Index inputs, Index hidden, Index gates);

  Expr of_input(Expr x) const { return linear(x, weight_ih, bias_ih); }
  Expr of_state(Expr h) const { return linear(h, weight_hh, bias_hh); }
  Expr zeros(Graph& graph) const { return graph.zeros({weight_hh.shape()[1]}); }

  Parameter weight_ih, weight_hh, bias_ih, bias_hh;
};

}  // namespace detail

/// The gates are (i, f, g, o).
class LstmCell {
 public:
  LstmCell(ParameterSet& parameters, const std::string& name, Index inputs, Index hidden)
      : weights_(parameters, name + ".", "", inputs, hidden, 4) {}

  /// Zeros.
  LstmState initial(Graph& graph) const;
  /// One step, for `x` of shape `[inputs]`.
  LstmState operator()(Expr x, const LstmState& state) const;

 private:
  detail::CellWeights weights_;
};

/// The gates are (r, z, n).
class GruCell {
 public:
  GruCell(ParameterSet& parameters, const std::string& name, Index inputs, Index hidden)
      : weights_(parameters, name + ".", "", inputs, hidden, 3) {}

  /// Zeros, of shape `[hidden]`.
  Expr initial(Graph& graph) const { return weights_.zeros(graph); }
  /// One step. `x` is `[inputs]`, and `h` and the result are `[hidden]`.
  Expr operator()(Expr x, Expr h) const;

 private:
  detail::CellWeights weights_;
};

}  // namespace copse
