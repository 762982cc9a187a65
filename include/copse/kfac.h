#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <copse/communicator.h>
#include <copse/executor.h>
#include <copse/parameter_set.h>

namespace copse {

/// docs/guides/training.md has the formulas. Steps are counted from 0.
struct KfacOptions {
  static constexpr double kOff = std::numeric_limits<double>::infinity();

  /// What is added to a factor's diagonal. It falls from `first` towards `last`.
  struct Damping {
    double first, last = first;
  };
  enum class Loss { mean, sum };
  enum class Estimator {
    expand,  ///< Every use of a weight counts alone.
    reduce,  ///< Those of a sample are pooled first. It needs `Graph::begin_sample`.
  };
  enum class Inversion { cholesky, eigen };
  /// Which rank inverts a layer's factors. A layer is the weights named alike up to the last dot.
  enum class Owners {
    all,   ///< The layers go round the ranks.
    each,  ///< Each kind of layer goes round on its own.
    root,  ///< Rank 0.
  };

  // The factors.
  Loss loss = Loss::mean;  ///< Over the samples of a batch.
  Estimator estimator = Estimator::expand;
  double decay = 0.8;  ///< The share of the average that a refresh keeps.
  bool biases = true;  ///< Precondition a bias with its weight, if every product adds it.
  /// Give each gate of the library's cells an error factor of its own.
  bool per_gate = true;
  /// Likewise for weights by name: how many equal runs of rows each has.
  std::map<std::string, Index> gates;
  std::set<std::string> excluded;  ///< Parameters that keep their plain gradients.
  Index largest_order = 2048;      ///< Of a larger factor, only the diagonal is kept.

  // Their inverses.
  Damping input_damping{0.07}, error_damping{0.07};
  double table_damping = 0.15;  ///< Scales both for a table, whose rows are each used so rarely.
  Index damping_steps = 100;    ///< How long the fall takes, roughly.
  bool use_pi = true;           ///< Shift damping towards the factor with the larger mean diagonal.
  Inversion inversion = Inversion::cholesky;

  // When both are refreshed: at the steps that are multiples of both intervals.
  Index first_interval = 1, last_interval = 100;
  Index interval_steps = 1000;  ///< How long it takes to widen from the first to the last.
  Index compute_interval = 1;
  /// If above 0, inversion runs on a thread of its own, and takes effect this many steps later.
  Index delay = 0;

  // The step.
  double learning_rate_factor = 1;
  /// Scales all blocks alike, so that the squared length of a plain step, as the damped curvature
  /// measures it, is at most this for each prediction. A sample is taken to make as many as it has
  /// uses of the least used weight.
  double kl_clip = 0.012;
  /// Scales each weight and each bias, so that `rate` times its norm is at most this.
  double step_clip = kOff;

  // With several ranks.
  Owners owners = Owners::all;
  bool share_preconditioning = false;  ///< The owner alone does it, and sends the result.
};

/// A weight that is being preconditioned.
struct KfacBlock {
  /// One of float64. A packed triangle or a diagonal has one column.
  struct Matrix {
    std::string name;
    Index rows, columns;
  };

  std::string weight;
  std::string bias;  ///< Empty if none goes with it.
  Index uses;        ///< At its last refresh, on all ranks.
  /// Whether its gradient then also came in a way that the factors do not describe.
  bool partial;
  int owner;
  std::vector<Matrix> matrices;
  std::size_t bytes;  ///< Of those, their float32 copies and its workspace.
};

/// Preconditions gradients by Kronecker-factored approximate curvature, for any optimizer:
///
///     loss.backward();
///     kfac.precondition(batch.size(), learning_rate);
///     optimizer.step();
///
/// It takes the matrices that a set holds when it is made, and that are then multiplied by vectors
/// or looked up. Other gradients pass through, as does a weight's until it has inverses. A
/// parameter should be in one `Kfac` at a time. Making, ending or calling one counts as a write to
/// its parameters. It may outlive the set and the executor.
class Kfac {
 public:
  /// The default options were tuned for `Sgd` at this rate, without momentum.
  static constexpr float kLearningRate = 0.3F;

  /// Throws if an option is out of range or names no parameter.
  Kfac(Executor& executor, const ParameterSet& parameters, const KfacOptions& options = {},
       const Communicator& ranks = {});
  Kfac(Kfac&&) noexcept;
  Kfac& operator=(Kfac&&) noexcept;
  ~Kfac();

  /// Replaces the gradients. `samples` is the number behind them, on all ranks. `learning_rate` is
  /// the optimizer's, for clipping. Call it once before each step. Collective.
  ///
  /// Statistics that are not finite are left out. If a factor cannot be inverted, its block keeps
  /// its earlier inverses, and the call throws after doing all else.
  void precondition(Index samples, float learning_rate);

  /// The matrices whose gradients it has seen at a refresh, by name.
  std::vector<KfacBlock> blocks() const;

  /// All that it needs to go on, in float64 and int64. Collective.
  TensorMap state() const;
  /// Restores what `state` gave, on any number of ranks. On a mismatch it throws and changes
  /// nothing.
  void load(const TensorMap& tensors);

  /// Just the inverses in use, for another `Kfac` with the same model.
  TensorMap inverses() const;
  /// They serve for the coming step, and then until a refresh. It throws like `load`.
  void load_inverses(const TensorMap& tensors);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace copse
