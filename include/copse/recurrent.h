#pragma once

// Recurrent layers over one sequence, which is a matrix with a row for each step. Their parameters
// are those of the cells, under PyTorch's names: `name.weight_ih_l0`, `name.bias_hh_l1_reverse` and
// so on.
//
// A state has the shape `[layers * directions, hidden]`, with a layer's directions next to each
// other. Outputs are `[steps, directions * hidden]`, from the last layer. There may be no steps.

#include <optional>
#include <string>
#include <vector>

#include <copse/cells.h>

namespace copse {

struct RecurrentOptions {
  Index layers = 1;
  bool bidirectional = false;
  double dropout = 0;  ///< In training, the rate for what passes from a layer to the next.
};

namespace detail {

/// The weights of each layer and direction, in the order of a state's rows.
struct CellStack {
  CellStack(ParameterSet& parameters, const std::string& name, Index inputs, Index hidden,
            Index gates, const RecurrentOptions& settings);

  RecurrentOptions options;
  std::vector<CellWeights> cells;
};

}  // namespace detail

class Lstm {
 public:
  struct Result {
    Expr outputs;
    LstmState last;
  };

  Lstm(ParameterSet& parameters, const std::string& name, Index inputs, Index hidden,
       const RecurrentOptions& options = {})
      : stack_(parameters, name, inputs, hidden, 4, options) {}

  /// `x` is `[steps, inputs]`. With no initial state, it starts from zeros.
  Result operator()(Expr x, const std::optional<LstmState>& initial = {},
                    bool training = false) const;

 private:
  detail::CellStack stack_;
};

class Gru {
 public:
  struct Result {
    Expr outputs;
    Expr last;
  };

  Gru(ParameterSet& parameters, const std::string& name, Index inputs, Index hidden,
      const RecurrentOptions& options = {})
      : stack_(parameters, name, inputs, hidden, 3, options) {}

  /// `x` is `[steps, inputs]`. With no initial state, it starts from zeros.
  Result operator()(Expr x, std::optional<Expr> initial = {}, bool training = false) const;

 private:
  detail::CellStack stack_;
};

}  // namespace copse
