#pragma once

// Models of molecules, sentences and query plans. Most hold a sample as a matrix, with a row for
// each atom, word or node. These are the definitions that pytorch/matrix_models.py and
// eigen_worker.cpp must match.

#include <memory>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include <copse/graph.h>
#include <copse/parameter_set.h>

namespace bench {

/// A model written for one sample, and its data.
class MatrixWorkload {
 public:
  virtual ~MatrixWorkload() = default;

  /// driver/samples.py describes the formats.
  virtual void add_sample(const nlohmann::json& sample) = 0;
  /// The loss of a sample that has been added.
  virtual copse::Expr loss(copse::Graph& graph, std::size_t sample) const = 0;
};

/// Adds the model's parameters to the set. Throws if there is none of that name.
std::unique_ptr<MatrixWorkload> make_matrix_workload(std::string_view name,
                                                     copse::ParameterSet& parameters);

}  // namespace bench
