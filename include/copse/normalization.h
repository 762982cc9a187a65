#pragma once

#include <span>
#include <string>
#include <vector>

#include <copse/layers.h>

namespace copse {

/// `layer_norm` over the last axes, with a weight that starts as ones and a bias as zeros.
class LayerNorm {
 public:
  /// Adds `name.weight` and `name.bias`, which have the shape of those axes, to the set.
  LayerNorm(ParameterSet& parameters, const std::string& name, const IndexList& shape,
            double epsilon = 1e-5);

  Expr operator()(Expr x) const;

  Parameter weight;
  Parameter bias;

 private:
  double epsilon_;
};

struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  ///< The share of each training call in the running statistics.
};

/// PyTorch's `BatchNorm1d`, over the rows that one call is given. Samples share their statistics
/// only if they are passed together.
class BatchNorm {
 public:
  /// Adds `name.weight` and `name.bias` to the set and, frozen, `name.running_mean`,
  /// `name.running_var` and `name.num_batches_tracked`.
  BatchNorm(ParameterSet& parameters, const std::string& name, Index features,
            const BatchNormOptions& options = {});

  /// For `[rows, features]`. Outside training it uses the running statistics, and takes a vector
  /// too.
  ///
  /// In training it uses the rows' own, so one row gives just the bias. Evaluating the result also
  /// writes to the running ones, unless there are under two rows or a statistic is not finite.
  Expr operator()(Expr x, bool training) const;
  /// The same over all the parts together, such as the matrices or vectors of a batch's samples.
  std::vector<Expr> operator()(std::span<const Expr> parts, bool training) const;

  Parameter weight;
  Parameter bias;
  Parameter running_mean;
  Parameter running_var;

 private:
  Parameter batches_tracked_;
  BatchNormOptions options_;
};

}  // namespace copse
