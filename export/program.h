#pragma once

// A cell as JSON, in both directions. docs/guides/export.md has the format.

#include <array>
#include <map>
#include <memory>
#include <string>

#include <copse/export.h>

#include "io/json.h"

namespace copse::detail {

/// Runs the cell's function, and writes down the public ops that it calls. It adds the parameters
/// that those use to `weights`.
Json describe_cell(const CellToExport& cell, ParameterSet& weights);

/// A description that can be recorded again.
class CellInterpreter {
 public:
  /// It records the cell once, so that any fault throws here. `description` may be of any depth.
  CellInterpreter(std::shared_ptr<const Json> description, ParameterSet weights);

  const std::vector<CellInputType>& inputs() const { return inputs_; }
  std::size_t output_count() const { return output_count_; }
  std::vector<Expr> record(std::span<const Expr> inputs, bool training) const;

 private:
  std::shared_ptr<const Json> description_;
  ParameterSet weights_;
  std::vector<CellInputType> inputs_;
  std::size_t output_count_ = 0;
};

/// The sizes that a cell is tried at, since it may fail at some, as `select(x, 0, 12)` does.
inline constexpr std::array<Index, 5> kTrialSizes{5, 37, 301, 1031, 4099};

/// What stands in for each varying extent, by its negative number.
using Extents = std::map<Index, Index>;
/// Extents of about that size, of which no two are equal.
Extents trial_extents(std::span<const CellInputType> types, Index size);

/// Traces `body` on inputs of those types, and drops the result.
void trace_on_trial(std::span<const CellInputType> types, const Extents& extents,
                    const std::function<std::vector<Expr>(std::span<const Expr>)>& body);

/// Adds a parameter to a set unless it is there. It throws if another has its name.
void add_once(const Parameter& parameter, ParameterSet& weights);

}  // namespace copse::detail
