#include "python/bindings/op.h"

namespace copse::python {
namespace {

using H = const Handle&;

Tensor read_value(H x) {
  check_not_converting();
  return x.state->evaluate({&x.expr, 1}, Access::read,
                           [&](Graph& /*graph*/, CallSite site) { return x.expr.value(site); });
}

nb::object read_item(H x) {
  const Tensor value = read_value(x);
  if (value.dtype() == DType::boolean) return nb::bool_(value.item<bool>());
  return value.dtype() == DType::int64 ? nb::cast(value.item<Index>())
                                       : nb::cast(value.item<double>());
}

/// Applies one part of a subscript to axis `dim`, and moves that on to the next.
Handle subscript(H x, nb::handle key, int& dim, bool& has_vector) {
  if (key.is_none()) return {x.state, unsqueeze(x.get(), dim++)};
  if (nb::isinstance<nb::slice>(key)) {
    const auto bound = [&](const char* name, Index absent) {
      std::optional<Index> given;
      if (!nb::try_cast(key.attr(name), given)) {
        throw nb::type_error("the bounds of a slice must be integers");
      }
      return given.value_or(absent);
    };
    const Index start = bound("start", 0), end = bound("stop", Shape::kMaxSize),
                step = bound("step", 1);
    const bool is_whole =
        start == 0 && end == Shape::kMaxSize && step == 1 && dim < x.get().shape().rank();
    ++dim;
    return is_whole ? x : Handle{x.state, slice(x.get(), dim - 1, start, end, step)};
  }
  if (const auto number = to_number(key); number && number->dtype() == DType::int64) {
    return {x.state, select(x.get(), dim, number->integer())};
  }
  Handle index;
  if (!nb::try_cast(key, index, false)) {
    Tensor given = to_tensor(key);
    if (const Shape shape = x.get().shape(); given.dtype() == DType::int64 && dim < shape.rank()) {
      for (Index& each : given.values<Index>()) {
        each += each < 0 && each >= -shape[dim] ? shape[dim] : 0;
      }
    }
    index = {x.state, x.state->graph().constant(given)};
  }
  if (index.get().dtype() == DType::boolean) {
    throw nb::type_error("a subscript takes no mask; use `where` or `masked_select`");
  }
  if (index.expr.shape().rank() > 0 && std::exchange(has_vector, true)) {
    throw nb::type_error(
        "a subscript takes one vector of indices; to pick an element of each row, use `gather`");
  }
  const Expr picked = index_select(x.get(), dim, index.get());
  if (index.expr.shape().rank() == 0) return {x.state, squeeze(picked, dim)};
  ++dim;
  return {x.state, picked};
}

Handle get_item(Handle x, nb::handle key) {
  const nb::tuple parts =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int dim = 0;
  bool has_vector = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].is(nb::ellipsis())) {
      x = subscript(x, parts[i], dim, has_vector);
      continue;
    }
    int later_axes = 0;
    for (std::size_t j = i + 1; j < parts.size(); ++j) later_axes += parts[j].is_none() ? 0 : 1;
    dim = std::max(dim, x.get().shape().rank() - later_axes);
  }
  return x;
}

Index length_of(H x) {
  const Shape shape = x.get().shape();
  if (shape.rank() == 0) throw nb::type_error("a scalar has no length");
  return shape[0];
}

/// An operator's other operand that is not yet on the graph.
class Outside : public nb::object {
 public:
  static constexpr auto Name =  // NOLINT
      nb::detail::const_name("Parameter | numpy.typing.NDArray[typing.Any]");
  static bool check_(nb::handle other) {  // NOLINT
    return nb::isinstance<Parameter>(other) ||
           (!nb::isinstance<Handle>(other) && has_attribute(other, "__dlpack__"));
  }
  using object::object;
};

Expr bring_in(H beside, nb::handle other) {
  if (nb::isinstance<Parameter>(other)) {
    return beside.state->graph().parameter(nb::cast<Parameter>(other));
  }
  const Tensor tensor = to_feature(other);
  return beside.state->graph().constant(tensor);
}

Expr ones_like(Expr x) { return x.graph().full(x.shape(), 1, x.dtype()); }

void bind_operators(nb::class_<Handle>& expr) {
  const auto with_outside = [&](const char* name, std::function<Expr(Expr, Expr)> function) {
    expr.def(
        name,
        [function = std::move(function)](H x, const Outside& y) {
          const Expr other = bring_in(x, y);
          return Handle{x.state, function(x.get(), other)};
        },
        nb::is_operator());
  };
  using WithEither = Takes<Expr, ExprOrScalar>;
  const auto binary = [&](const char* name, Expr (*function)(Expr, ExprOrScalar)) {
    expr.def(name, WithEither::op(function), nb::is_operator());
    with_outside(name, function);
  };
  binary("__add__", plus);
  binary("__radd__", plus);
  binary("__sub__", [](Expr x, ExprOrScalar y) { return minus(x, y); });
  binary("__rsub__", [](Expr x, ExprOrScalar y) { return minus(y, x); });
  binary("__mul__", times);
  binary("__rmul__", times);
  binary("__truediv__", [](Expr x, ExprOrScalar y) { return over(x, y); });
  binary("__rtruediv__", [](Expr x, ExprOrScalar y) { return over(y, x); });
  binary("__pow__", pow);
  binary("__rpow__", [](Expr x, ExprOrScalar y) { return pow(times(ones_like(x), y), x); });
  binary("__lt__", lt);
  binary("__le__", le);
  binary("__gt__", gt);
  binary("__ge__", ge);
  binary("__eq__", eq);
  binary("__ne__", ne);
  expr.def("__matmul__", Takes<Expr, Expr>::op(matmul), nb::is_operator())
      .def("__and__", Takes<Expr, Expr>::op(logical_and), nb::is_operator())
      .def("__or__", Takes<Expr, Expr>::op(logical_or), nb::is_operator())
      .def("__invert__", Takes<Expr>::op(logical_not))
      .def("__neg__", Takes<Expr>::op(neg))
      .def("__abs__", Takes<Expr>::op(abs))
      .def("__hash__", [](H x) { return std::hash<const void*>()(&x); })
      .def("__getitem__", get_item, "key"_a.none(),
           "Takes integers, slices, None, an ellipsis, and one vector of indices.")
      .def("__len__", length_of)
      .def("__iter__", [](H x) -> nb::typed<nb::iterator, Handle> {
        std::vector<Handle> rows;
        rows.reserve(length_of(x));
        for (Index i = 0; i < length_of(x); ++i) rows.push_back({x.state, select(x.get(), 0, i)});
        return nb::iter(nb::cast(rows));
      });
  with_outside("__matmul__", [](Expr x, Expr y) { return matmul(x, y); });
  with_outside("__rmatmul__", [](Expr x, Expr y) { return matmul(y, x); });
  expr.attr("__array_ufunc__") = nb::none();  // So that NumPy leaves `number * x` to this class.
}

void bind_reads(nb::class_<Handle>& expr) {
  expr.def(
          "value", [](H x) { return to_array(read_value(x)); },
          "Runs whatever this value still needs, and copies it out. To read many, use "
          "`Graph.infer`.")
      .def("item", read_item, nb::sig("def item(self) -> float"),
           "The only element of `value`, as a Python number.")
      .def("__float__", [](H x) { return read_value(x).item<double>(); })
      .def("__int__", [](H x) { return nb::int_(read_item(x)); })
      .def("__format__",
           [](nb::handle_t<Handle> x, const nb::str& format) {
             if (nb::len(format) == 0) return nb::repr(x);
             return nb::str(read_item(nb::cast<H>(x)).attr("__format__")(format));
           })
      .def("__bool__", [](H x) { return read_value(x).item<bool>(); })
      .def(
          "__array__",
          [](H x, nb::handle dtype, nb::handle /*copy*/) {
            return nb::module_::import_("numpy").attr("asarray")(to_array(read_value(x)), dtype);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: object = None, copy: object = None) -> "
                  "numpy.typing.NDArray[typing.Any]"))
      .def(
          "__dlpack__",
          [](H x, const nb::kwargs& options) {
            return nb::cast(to_array(read_value(x))).attr("__dlpack__")(**options);
          },
          nb::sig("def __dlpack__(self, **options: typing.Any) -> typing.Any"))
      .def("__dlpack_device__", [](H) { return std::pair<int, int>(nb::device::cpu::value, 0); })
      .def(
          "backward",
          [](H x) {
            x.state->evaluate({}, Access::write,
                              [&](Graph& /*graph*/, CallSite site) { x.expr.backward(site); });
            x.state->call_hooks();
          },
          "Adds the gradient of this one-element value to every parameter that it depends on.")
      .def(
          "grad",
          [](H x) {
            const std::optional<Tensor> gradient = [&] {
              const ParameterLock lock(Access::read);
              return x.get().grad();
            }();
            return gradient ? std::optional(to_array(*gradient)) : std::nullopt;
          },
          "The gradient so far of a result of `with_grad`, `retain_grad` or `Graph.parameter`, or "
          "None.")
      .def(
          "zero_grad",
          [](H x) {
            const ParameterLock lock(Access::write);
            x.get().zero_grad();
          },
          "Sets that gradient to zero.");
}

}  // namespace

void bind_expr(nb::class_<Handle>& expr) {
  expr.def_prop_ro(
          "shape", [](H x) { return to_tuple(x.get().shape().extents()); },
          "Its extents, with no batch axis.")
      .def_prop_ro(
          "dtype", [](H x) { return x.get().dtype(); }, "The type of its elements.")
      .def_prop_ro(
          "graph", [](H x) { return GraphHandle{x.state}; }, "The graph that recorded it.")
      .def_prop_ro(
          "requires_grad", [](H x) { return x.get().requires_grad(); },
          "Whether `backward` could reach a parameter from here.")
      .def("__repr__", [](H x) {
        try {
          return to_text("<Expr " + to_string(x.get()) + '>');
        } catch (const Error&) {
          return nb::str("<stale or busy Expr>");
        }
      });
  bind_operators(expr);
  bind_reads(expr);
}

}  // namespace copse::python
