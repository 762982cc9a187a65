#pragma once

// A model as a file: named cells, their weights and metadata. See docs/guides/export.md.

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <copse/parameter_set.h>
#include <copse/traced.h>

namespace copse {

/// The type of one input of an exported cell. An extent of -1, -2 and so on may be any number, but
/// is the same wherever the cell's inputs have that one.
struct CellInputType {
  std::vector<Index> shape;
  DType dtype = DType::float32;

  bool operator==(const CellInputType&) const = default;
};

struct CellToExport {
  TracedFunction function;  ///< Such as `Traced::function`.
  std::vector<CellInputType> inputs;
};

struct ExportOptions {
  /// Keys that start with `copse.` are the library's.
  std::map<std::string, std::string> metadata;
  /// Weights to save beside those that the cells use.
  ParameterSet parameters{0};
};

/// Writes one safetensors file, atomically. It runs each cell's function, and throws if that uses a
/// custom op, or depends on a varying extent other than by passing it to an op. The function
/// must not keep the handles that it sees.
void export_model(const std::filesystem::path& path,
                  const std::map<std::string, CellToExport>& cells,
                  const ExportOptions& options = {});

/// A model that `export_model` wrote, in C++ or in Python. Its cells batch and differentiate like
/// any `Traced`, and give the bits that they gave there. Copies share their weights, and a cell may
/// outlive its model.
class ExportedModel {
 public:
  /// Throws if the file is damaged, is of a newer format, or has an op that cannot be recorded.
  explicit ExportedModel(const std::filesystem::path& path);

  /// The cell of that name. Its dropout applies only if `training`. A call throws unless its inputs
  /// have the exported types.
  const TracedFunction& function(std::string_view name, bool training = false) const;
  /// The same with fixed numbers of inputs and outputs. It throws unless the cell has those.
  template <std::size_t Inputs, std::size_t Outputs = 1>
  Traced<Inputs, Outputs> cell(std::string_view name, bool training = false) const {
    check_counts(name, Inputs, Outputs);
    return Traced<Inputs, Outputs>(function(name, training));
  }
  std::vector<std::string> cell_names() const;
  const std::vector<CellInputType>& input_types(std::string_view name) const;

  /// For an optimizer, to train it further.
  const ParameterSet& parameters() const;
  const std::map<std::string, std::string>& metadata() const;
  /// Writes it again, with the weights as they are now.
  void save(const std::filesystem::path& path) const;

 private:
  struct State;

  void check_counts(std::string_view name, std::size_t inputs, std::size_t outputs) const;

  std::shared_ptr<const State> state_;
};

}  // namespace copse
