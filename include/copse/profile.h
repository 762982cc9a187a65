#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include <copse/shape.h>

namespace copse {

/// How well one kind of recorded operation batched.
struct OpProfile {
  std::string name;
  Index nodes = 0;    ///< Distinct ones that had to run.
  Index buckets = 0;  ///< The batches that they formed.
  /// Nodes that ran alone because no other had their shapes, attributes and parameters.
  Index alone_unmatched = 0;
  /// Nodes that ran alone because the policy put all their matches before or after them.
  Index alone_out_of_step = 0;
};

/// What an executor has done since it was made or its profile was reset.
struct Profile {
  /// Summed over threads that have graphs of their own.
  struct Seconds {
    double record = 0;   ///< From a graph's first operation on, so with the caller's own code.
    double plan = 0;     ///< All the rewriting passes.
    double execute = 0;  ///< Kernels, and optimizers' steps.

    double total() const { return record + plan + execute; }
  };

  Index evaluations = 0;
  Index recorded_ops = 0;
  Index repeated_ops = 0;    ///< Those that took the value of an identical one.
  Index recomputed_ops = 0;  ///< Those that ran again, because their value had not been stored.

  Index kernels = 0;         ///< Steps of any kind.
  Index matmul_kernels = 0;  ///< Batched products, forward and backward.
  /// No policy can do with fewer products, though none may be able to reach this.
  Index matmul_lower_bound = 0;
  double flops = 0;  ///< Of the products.

  Index bytes_copied = 0;  ///< By kernels that only move data.
  Index gathers = 0;       ///< Operands whose rows were read through an index list.
  Index peak_bytes = 0;    ///< The most memory that one graph's values have needed.

  /// The plans' estimated work over their critical paths: how many cores they could keep busy.
  double parallelism = 0;

  Seconds seconds;
  std::vector<OpProfile> ops;
};

/// Prints a report of several lines.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace copse
