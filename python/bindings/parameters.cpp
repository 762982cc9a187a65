#include "python/bindings/arrays.h"
#include "python/bindings/threads.h"

namespace copse::python {
namespace {

Tensor to_weights(nb::handle array) { return to_tensor(array).to(DType::float32); }

void bind_initializers(nb::module_& module) {
  const nb::class_<BuiltInInitializer> type(module, "Initializer",
                                            "Makes a parameter's first value. See `copse.init`.");
  module.def(
      "_constant", [](float value) { return BuiltInInitializer{init::constant(value)}; }, "value"_a,
      "Every element has that value.");
  module.def(
      "_uniform", [](float limit) { return BuiltInInitializer{init::uniform(limit)}; }, "limit"_a,
      "Uniform between `-limit` and `limit`.");
  module.def(
      "_normal", [](float deviation) { return BuiltInInitializer{init::normal(deviation)}; },
      "deviation"_a, "Normal around 0.");
  module.def(
      "_glorot", [] { return BuiltInInitializer{init::glorot()}; },
      "Uniform within `sqrt(6 / (outputs + inputs))`.");
}

void bind_parameter(nb::module_& module) {
  using P = Parameter&;
  nb::class_<Parameter>(module, "Parameter", "A trainable float32 tensor and its gradient.")
      .def(
          "__init__",
          [](Parameter* self, std::string name, const ArrayLike& value) {
            new (self) Parameter(std::move(name), to_weights(value));
          },
          "name"_a, "value"_a)
      .def_prop_ro("name", &Parameter::name, "Its name in a set and in files.")
      .def_prop_ro(
          "shape", [](P self) { return to_tuple(self.shape().extents()); }, "Its extents.")
      .def_prop_rw(
          "requires_grad", &Parameter::requires_grad,
          [](P self, bool required) {
            locked(Access::write, [&] { self.set_requires_grad(required); });
          },
          "False freezes it, for the uses that are recorded from then on.")
      .def(
          "value",
          [](P self) { return to_array(locked(Access::read, [&] { return self.value(); })); },
          "A copy of its value.")
      .def(
          "assign",
          [](P self, const ArrayLike& value) {
            const Tensor tensor = to_weights(value);
            locked(Access::write, [&] { self.assign(tensor); });
          },
          "value"_a, "Replaces its value by one of the same shape.")
      .def(
          "grad",
          [](P self) { return to_array(locked(Access::read, [&] { return self.grad(); })); },
          "A dense copy of its gradient so far.")
      .def(
          "zero_grad", [](P self) { locked(Access::write, [&] { self.zero_grad(); }); },
          "Empties its gradient.")
      .def("__repr__", [](P self) {
        return to_text("<Parameter " + self.name() + ' ' + to_string(self.shape()) + '>');
      });
}

// What runs without the GIL takes a copy of the set, to which another thread might add meanwhile.
void bind_set(nb::module_& module) {
  using S = ParameterSet&;
  nb::class_<ParameterSet>(module, "ParameterSet", "A model's parameters, by name.")
      .def(nb::init<std::uint64_t>(), "seed"_a = 0,
           "A parameter's first value depends on the seed and on its name.")
      .def(
          "add",
          [](S self, const std::string& name, const Extents& shape,
             const BuiltInInitializer& initializer) {
            return self.add(name, to_shape(shape), initializer.function);
          },
          "name"_a, "shape"_a, "initializer"_a, "Makes a parameter, and adds it.")
      .def(
          "add", [](S self, const Parameter& parameter) { return self.add(parameter); },
          "parameter"_a, "Adds one that exists.")
      .def("__getitem__", &ParameterSet::operator[], "name"_a)
      .def(
          "__contains__",
          [](S self, const std::string& name) {
            return std::ranges::find(self, name, &Parameter::name) != self.end();
          },
          "name"_a)
      .def("__len__", [](S self) { return self.end() - self.begin(); })
      .def("__iter__",
           [](S self) -> nb::typed<nb::iterator, Parameter> {
             return nb::iter(nb::cast(std::vector(self.begin(), self.end())));
           })
      .def("group", &ParameterSet::group, "prefix"_a,
           "The set of those whose names start with `prefix`.")
      .def(
          "state",
          [](S self) {
            return to_arrays(locked(Access::read, [copy = self] { return copy.state(); }));
          },
          "A copy of every value, by name.")
      .def(
          "load",
          [](S self, const std::map<std::string, ArrayLike>& arrays) {
            const TensorMap tensors = to_tensors(arrays);
            ParameterSet copy = self;
            locked(Access::write, [&] { copy.load(tensors); });
          },
          "tensors"_a,
          "Replaces every value, as from a PyTorch state dict. On any mismatch it changes nothing.")
      .def(
          "zero_grad",
          [](S self) {
            const ParameterLock lock(Access::write);
            self.zero_grad();
          },
          "Empties every gradient.");
}

}  // namespace

void bind_parameters(nb::module_& module) {
  bind_initializers(module);
  bind_parameter(module);
  bind_set(module);
}

}  // namespace copse::python
