#pragma once

#include <memory>
#include <string_view>

#include "bench/dynet/layers.h"
#include "bench/job.h"
#include "bench/treebank.h"

namespace bench::dynet_peer {

/// A model of `bench/workloads.cpp`, written for one tree in DyNet.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual void record(dynet::ComputationGraph& graph, const Tree& tree, Classifier& classifier) = 0;
};

/// Throws if there is none of that name.
std::unique_ptr<Workload> make_workload(std::string_view name, Weights& weights,
                                        const Sizes& sizes);

/// For the workloads on LSTMs over words.
std::unique_ptr<Workload> make_sequence_workload(std::string_view name, Weights& weights,
                                                 const Sizes& sizes);

}  // namespace bench::dynet_peer
