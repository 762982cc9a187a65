#include "python/bindings/cells.h"

namespace copse::python {
namespace {

using StringMap = std::map<std::string, std::string>;

/// A cell, its function, the types of its inputs, and arguments in which a number stands for each.
using Exported = std::tuple<const Tracer&, nb::object, std::vector<CellInputType>, nb::tuple>;

CellToExport prepare(const std::string& name, const Exported& cell) try {
  const auto& [tracer, function, types, arguments] = cell;
  Flattened flat;
  flat.add(arguments);
  if (flat.size() != types.size()) {
    throw Error("its declared inputs must each be a CellInputType, None, a bool or a str");
  }
  return {tracer.loaded() ? *tracer.loaded() : function_to_export(function, flat.structure), types};
} catch (const Error& error) {
  throw Error("export_model: cell '" + name + "': " + error.what());
}

}  // namespace

void bind_export(nb::module_& module) {
  using File = const std::filesystem::path&;
  nb::class_<CellInputType>(
      module, "CellInputType",
      "The type of one input of an exported cell. An extent of -1, -2 and so on may be any number, "
      "but is the same wherever the cell's inputs have that one.")
      .def(
          "__init__",
          [](CellInputType* self, const Extents& shape, const Choice<DType>& dtype) {
            const std::span<const Index> extents = values_of(shape);
            new (self) CellInputType{{extents.begin(), extents.end()}, chosen(dtype)};
          },
          "shape"_a, "dtype"_a = DType::float32)
      .def_prop_ro("shape", [](const CellInputType& self) { return to_tuple(self.shape); })
      .def_ro("dtype", &CellInputType::dtype)
      .def("__repr__", [](const CellInputType& self) {
        return nb::str("CellInputType({}, {})").format(to_tuple(self.shape), self.dtype);
      });

  module.def("_export_model",
             [](File path, const std::vector<std::pair<std::string, Exported>>& cells,
                const StringMap& metadata, const ParameterSet& parameters) {
               std::map<std::string, CellToExport> prepared;
               for (const auto& [name, cell] : cells) prepared.emplace(name, prepare(name, cell));
               export_model(path, prepared, {metadata, parameters});
             });

  using M = const ExportedModel&;
  nb::class_<ExportedModel>(module, "_ExportedModel")
      .def(nb::init<File>())
      .def("cell_names", &ExportedModel::cell_names)
      .def("input_types", [](M self, std::string_view name) { return self.input_types(name); })
      .def("parameters", [](M self) { return self.parameters(); })
      .def("metadata", &ExportedModel::metadata)
      .def("save", [](M self, File path) { locked(Access::read, [&] { self.save(path); }); });
}

}  // namespace copse::python
