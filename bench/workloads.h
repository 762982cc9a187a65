#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <copse/graph.h>
#include <copse/parameter_set.h>

#include "bench/job.h"
#include "bench/treebank.h"

namespace bench {

/// A model written for one tree. These are the definitions that the peers' versions must match.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Appends the loss of each node that the model classifies. Threads may call it at once.
  virtual void record(copse::Graph& graph, const Tree& tree,
                      std::vector<copse::Expr>& losses) const = 0;
};

/// Adds the model's parameters to the set. Throws if there is none of that name.
std::unique_ptr<Workload> make_workload(std::string_view name, copse::ParameterSet& parameters,
                                        const Sizes& sizes);

}  // namespace bench
