#pragma once

#include <optional>

#include "nn/kfac/block.h"

namespace copse::detail::kfac {

/// A parameter that K-FAC watches: a matrix, which may get a block, or a vector, which may join
/// one.
struct Weight {
  std::shared_ptr<ParameterState> parameter;
  std::size_t gates = 1;
  int owner = 0;

  std::shared_ptr<UseLog> log;  ///< During a step that refreshes.
  std::optional<Block> block;   ///< From the first refresh that sees it used.
  // At the last refresh that saw it used.
  Index uses = 0, samples = 1;
  bool partial = false;

  const std::string& name() const { return parameter->name; }
  bool is_matrix() const { return parameter->shape.rank() == 2; }
  void make_block(UseKind kind, ParameterState* bias, const KfacOptions& options) {
    block.emplace(*parameter, bias, kind, gates, options.largest_order);
  }
};

/// By name, so that their order in the set matters only to their owners.
using Weights = std::vector<Weight>;

/// Throws if the options do not fit the parameters.
Weights choose_weights(const ParameterSet& parameters, const KfacOptions& options, int ranks);

/// Counts the uses in all ranks' logs, and gives blocks to the weights that are new. Returns the
/// positions of those whose blocks were used. Throws if `samples` cannot be right. Collective.
std::vector<std::size_t> count_uses(Weights& weights, Index samples, const KfacOptions& options,
                                    const Communicator& ranks);

/// A guess at how many predictions a sample makes: its uses of the least used weight.
double predictions_per_sample(const Weights& weights);

}  // namespace copse::detail::kfac
