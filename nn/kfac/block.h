#pragma once

#include <memory>

#include "nn/kfac/preconditioner.h"
#include "nn/kfac/use_log.h"

namespace copse::detail::kfac {

/// The curvature of one weight, in one kind of use: a factor for its inputs, and one for the errors
/// of each gate.
class Block {
 public:
  /// `bias` may be null. The parameters must outlive the block.
  Block(ParameterState& weight, ParameterState* bias, UseKind kind, std::size_t gates,
        std::size_t largest_order);

  /// The input's factor, and then each gate's.
  std::span<Factor> factors() { return factors_; }
  std::span<const Factor> factors() const { return factors_; }
  UseKind kind() const { return kind_; }
  ParameterState* bias() const { return bias_; }

  /// Sets the statistics to the sums over the log's uses of this kind.
  void measure(const UseLog& log, KfacOptions::Estimator estimator, const ForEach& for_each);
  /// Adds the statistics to the averages, unless one is not finite. Returns whether it did.
  bool observe(Index uses, Index samples, const KfacOptions& options);

  /// Appends one of the matrices of each factor.
  void append(Doubles Factor::*matrix, Doubles& flat) const;

  std::size_t inverses_size() const;
  /// These take all inverses end to end from `offset` on, and return where they end.
  std::size_t write_inverses(std::span<double> flat, std::size_t offset) const;
  std::size_t read_inverses(std::span<const double> flat, std::size_t offset);

  /// Null until it has inverses.
  Preconditioner* preconditioner() const { return preconditioner_.get(); }

  /// Adds the matrices that it holds, and their bytes.
  void list_in(KfacBlock& listing) const;

 private:
  ParameterState* weight_;
  ParameterState* bias_;
  UseKind kind_;
  std::vector<Factor> factors_;
  std::unique_ptr<Preconditioner> preconditioner_;
};

}  // namespace copse::detail::kfac
