#pragma once

#include <span>
#include <string>

namespace bench::dynet_peer {

/// Choices that change DyNet's speed and not its results.
struct Settings {
  /// A cell's gates come from one product and are sliced, or from a product each. `builtin` is
  /// DyNet's fused LSTM cell, for `lstm` and `tagger`.
  enum class Gates { stacked, split, builtin };
  /// A product's inputs are concatenated, or have a weight each: in one node, or in a node each.
  enum class Inputs { joined, chained, summed };

  int autobatch = 1;  ///< DyNet's number for the strategy.
  Gates gates = Gates::split;
  Inputs inputs = Inputs::joined;
  bool classify_once = true;  ///< Join all states into a minibatch by hand for the classifier.
  /// Megabytes for values, gradients, parameters and scratch. With autobatching, DyNet cannot let
  /// the second pool grow.
  std::string memory = "256,256,64,16";
};

/// Reads assignments such as `gates=split`. Throws on an unknown name or value.
Settings parse_settings(std::span<const std::string> assignments);

}  // namespace bench::dynet_peer
