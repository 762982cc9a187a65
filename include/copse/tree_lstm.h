#pragma once

// The cells of Tai, Socher and Manning (2015). Their parameters' names start with `prefix`.
// Like the other cells, they take matrices as well as vectors.

#include <span>
#include <string>

#include <copse/cells.h>

namespace copse {

/// For trees with inputs at the leaves and two ordered children elsewhere.
class BinaryTreeLstm {
 public:
  /// Adds the layers `leaf`, with the gates (i, o, u), and `inner`, with (i, o, u, f_l, f_r).
  BinaryTreeLstm(ParameterSet& parameters, Index inputs, Index hidden,
                 const std::string& prefix = "");

  /// `x` is `[inputs]`.
  LstmState leaf(Expr x) const;
  LstmState inner(const LstmState& left, const LstmState& right) const;

 private:
  Linear leaf_;
  Linear inner_;
};

/// For trees with an input at every node and any number of unordered children.
class ChildSumTreeLstm {
 public:
  /// Adds the layer `input`, with the gates (i, o, u, f), `children.weight` and `forget.weight`.
  ChildSumTreeLstm(ParameterSet& parameters, Index inputs, Index hidden,
                   const std::string& prefix = "");

  /// `x` is `[inputs]`. For a node without an input, pass zeros.
  LstmState operator()(Expr x, std::span<const LstmState> children) const;

 private:
  Linear input_;
  Parameter children_;
  Parameter forget_;
};

}  // namespace copse
