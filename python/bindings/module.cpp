#include "python/bindings/module.h"

namespace copse::python {

std::optional<Scalar> to_number(nb::handle object) noexcept try {
  if (PyBool_Check(object.ptr())) return Scalar(object.ptr() == Py_True);
  if (PyFloat_Check(object.ptr())) return Scalar(PyFloat_AsDouble(object.ptr()));
  if (Index integer = 0; PyLong_Check(object.ptr())) {
    return nb::try_cast(object, integer) ? std::optional<Scalar>(integer) : std::nullopt;
  }
  // NumPy's scalars are the only others. The cheap test comes first, since most objects fail it.
  if (!std::string_view(Py_TYPE(object.ptr())->tp_name).starts_with("numpy.") ||
      !nb::isinstance(object, nb::module_::import_("numpy").attr("generic"))) {
    return std::nullopt;
  }
  const nb::object plain = object.attr("item")();
  return plain.type().is(object.type()) ? std::nullopt : to_number(plain);
} catch (const std::exception&) {
  return std::nullopt;
}

namespace {

void bind_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc(
      "copse._core.Error",
      "What Copse raises for bad input. The message starts with the op or the file at fault.",
      PyExc_RuntimeError, nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* error_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(error_type), to_text(error.what()).ptr());
        }
      },
      type);
}

}  // namespace
}  // namespace copse::python

NB_MODULE(_core, module) {
  using namespace copse::python;
  nb::set_leak_warnings(false);  // They would be printed for whatever a program holds at its exit.
  module.doc() = "The compiled part of the package copse.";
  module.def("_version", [] {
    return nb::str("{}.{}.{}")
        .format(COPSE_VERSION_MAJOR, COPSE_VERSION_MINOR, COPSE_VERSION_PATCH);
  });
  bind_error(module);
  // A class comes before the functions that name it.
  for (const auto bind :
       {bind_profile, bind_executor, bind_parameters, bind_graph, bind_ops, bind_layers,
        bind_training, bind_trees, bind_files, bind_export, bind_cells, bind_fold}) {
    bind(module);
  }
}
