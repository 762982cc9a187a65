#pragma once

// What all files of the bindings share. Each must see the same casters.

#include <string>
#include <variant>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <copse/copse.h>

namespace copse::python {

namespace nb = nanobind;
using nb::literals::operator""_a;

void bind_executor(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_parameters(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_training(nb::module_& module);
void bind_trees(nb::module_& module);
void bind_files(nb::module_& module);
void bind_cells(nb::module_& module);
void bind_fold(nb::module_& module);
void bind_export(nb::module_& module);

/// A `bool`, an `int` or a `float`, or NumPy's like.
struct Number {
  Scalar value = 0;
};
/// Nothing if the object is no number, or is an integer beyond 64 bits.
std::optional<Scalar> to_number(nb::handle object) noexcept;

/// Python's `Initializer`. It is no Python function, so making a parameter runs no Python code.
struct BuiltInInitializer {
  Initializer function;
};

/// A shape, or some axes.
using Extents = std::variant<Index, std::vector<Index>>;
inline std::span<const Index> values_of(const Extents& extents) {
  const auto* one = std::get_if<Index>(&extents);
  return one != nullptr ? std::span(one, 1) : std::get<std::vector<Index>>(extents);
}
inline Shape to_shape(const Extents& extents) { return Shape(values_of(extents)); }
using ShapeTuple = nb::typed<nb::tuple, int, nb::ellipsis>;
inline ShapeTuple to_tuple(std::span<const Index> extents) {
  return nb::tuple(nb::cast(std::vector(extents.begin(), extents.end())));
}

/// A member of an enum, or its name.
template <class Enum>
using Choice = std::variant<Enum, std::string>;
template <class Enum>
Enum chosen(const Choice<Enum>& choice) {
  if (const auto* member = std::get_if<Enum>(&choice)) return *member;
  const auto& name = std::get<std::string>(choice);
  const nb::handle type = nb::cast(Enum{}).type();
  const auto members = nb::cast<nb::mapping>(type.attr("__members__"));
  if (members.contains(name)) return nb::cast<Enum>(members[nb::cast(name)]);
  throw Error(nb::cast<std::string>(
      nb::str("{}: {!r} is none of {}").format(type.attr("__name__"), name, members.keys())));
}

/// Unlike `nb::hasattr`, it prints nothing if getting the attribute raises.
inline bool has_attribute(nb::handle object, const char* name) {
  return nb::getattr(object, name, nb::handle()).is_valid();
}

/// Text from the library, which a user's name may have made invalid UTF-8.
inline nb::str to_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace copse::python

template <>
struct nanobind::detail::type_caster<copse::python::Number> {
  NB_TYPE_CASTER(copse::python::Number, const_name("float"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto number = copse::python::to_number(source);
    if (number) value = {*number};
    return number.has_value();
  }
};
