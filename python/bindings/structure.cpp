#include "python/bindings/structure.h"

#include <cstring>

#include <boost/container/small_vector.hpp>

namespace copse::python {
namespace {

// In a structure, a string and a named tuple are each followed by a word: the string's length,
// before its bytes, and the number of the tuple's type.
using Word = std::uint32_t;

void append_word(std::string& structure, std::size_t number) {
  const auto word = static_cast<Word>(number);
  structure.append(reinterpret_cast<const char*>(&word), sizeof word);
}

Word take_word(std::string_view& structure) {
  Word word = 0;
  std::memcpy(&word, structure.data(), sizeof word);
  structure.remove_prefix(sizeof word);
  return word;
}

/// The types of named tuples that have been seen. They are never freed.
std::vector<PyObject*>& tuple_types() {
  static auto* const types = new std::vector<PyObject*>;
  return *types;
}

/// Nothing for a plain tuple.
std::optional<std::size_t> number_of_type(nb::handle tuple) {
  if (PyTuple_CheckExact(tuple.ptr())) return std::nullopt;
  std::vector<PyObject*>& types = tuple_types();
  const auto found = std::ranges::find(types, tuple.type().ptr());
  if (found != types.end()) return found - types.begin();
  if (!has_attribute(tuple, "_fields")) return std::nullopt;
  types.push_back(tuple.type().inc_ref().ptr());
  return types.size() - 1;
}

nb::handle expr_type() {
  static const nb::handle type = nb::type<Handle>();
  return type;
}

template <class NextLeaf>
class Builder {
 public:
  Builder(std::string_view structure, NextLeaf next_leaf)
      : rest_(structure), next_leaf_(std::move(next_leaf)) {}

  nb::object build() {
    const char kind = rest_.front();
    rest_.remove_prefix(1);
    switch (kind) {
      case 'x':
        return next_leaf_();
      case 'N':
        return nb::none();
      case 'T':
      case 'F':
        return nb::bool_(kind == 'T');
      case 's': {
        const std::size_t size = take_word(rest_);
        return to_text(std::exchange(rest_, rest_.substr(size)).substr(0, size));
      }
      case 'n': {  // As `_make` does it, which is far quicker than calling the type.
        auto* type = reinterpret_cast<PyTypeObject*>(tuple_types()[take_word(rest_)]);
        return checked(PyTuple_Type.tp_new(type, nb::make_tuple(items()).ptr(), nullptr));
      }
      case '[':
        return nb::list(items());
      case '{':
        return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(items());
      default:
        return items();
    }
  }

 private:
  static nb::object checked(PyObject* made) {
    if (made == nullptr) throw nb::python_error();
    return nb::steal(made);
  }

  /// A tuple of what comes before the next bracket.
  nb::object items() {
    boost::container::small_vector<nb::object, 8> built;
    while (rest_.front() != ')') built.push_back(build());
    rest_.remove_prefix(1);
    nb::object tuple = checked(PyTuple_New(std::ssize(built)));
    for (std::size_t i = 0; i < built.size(); ++i) {
      PyTuple_SET_ITEM(tuple.ptr(), i, built[i].release().ptr());
    }
    return tuple;
  }

  std::string_view rest_;
  NextLeaf next_leaf_;
};

}  // namespace

void Flattened::add(nb::handle object, int depth) {
  if (object.type().is(expr_type()) && nb::inst_ready(object)) {
    const Handle& value = *nb::inst_ptr<Handle>(object);
    if (value.state != graph) {
      value.get();
      if (graph != nullptr) throw Error("cell: got an Expr from another graph");
      graph = value.state;
    }
    structure += 'x';
    values_.push_back(value.expr);
  } else if (Index integer = 0; PyLong_CheckExact(object.ptr()) && nb::try_cast(object, integer)) {
    add_constant(indices_, integer);
  } else if (PyTuple_Check(object.ptr())) {
    const auto type = number_of_type(object);
    structure += type ? 'n' : '(';
    if (type) append_word(structure, *type);
    add_items(object, depth);
  } else {
    add_other(object, depth);
  }
}

void Flattened::add_items(nb::handle tuple, int depth) {
  constexpr int kDeepest = 32;
  if (depth >= kDeepest) {
    throw nb::value_error("a cell's arguments and results may be nested only 32 deep");
  }
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple.ptr()); ++i) {
    add(PyTuple_GET_ITEM(tuple.ptr(), i), depth + 1);
  }
  structure += ')';
}

void Flattened::add_other(nb::handle object, int depth) {
  if (const auto number = to_number(object)) {
    if (number->dtype() == DType::int64) return add_constant(indices_, number->integer());
    if (number->dtype() != DType::boolean) {
      return add_constant(arrays_, Tensor({}, {static_cast<float>(number->real())}));
    }
    structure += number->integer() != 0 ? 'T' : 'F';
  } else if (object.is_none()) {
    structure += 'N';
  } else if (nb::isinstance<nb::str>(object)) {
    const auto text = nb::cast<std::string_view>(object);
    append_word(structure += 's', text.size());
    structure += text;
  } else if (nb::isinstance<nb::list>(object)) {
    structure += '[';
    add_items(nb::tuple(object), depth);
  } else if (nb::isinstance<nb::dict>(object)) {
    structure += '{';
    add_items(nb::tuple(object.attr("items")()), depth);
  } else if (has_attribute(object, "__dlpack__")) {
    add_constant(arrays_, to_feature(object));
  } else {
    throw nb::type_error(
        nb::str("a cell takes and returns values, numbers, arrays, None and strings, in tuples, "
                "lists and dicts, but got {}")
            .format(nb::repr(object.type()))
            .c_str());
  }
}

template <class Constant>
void Flattened::add_constant(std::vector<std::pair<std::size_t, Constant>>& list,
                             Constant constant) {
  structure += 'x';
  list.emplace_back(values_.size(), std::move(constant));
  values_.emplace_back();
}

void Flattened::end_call(nb::handle keywords) {
  if (keywords.is_valid()) {
    add(keywords);
    structure += ')';
  } else {
    structure += kNoKeywords;
  }
}

void Flattened::clear() {
  structure.clear();
  values_.clear();
  indices_.clear();
  arrays_.clear();
}

std::span<const Expr> Flattened::record() {
  Graph& own = graph->graph();
  for (const auto& [place, index] : indices_) values_[place] = own.index(index);
  for (const auto& [place, array] : arrays_) values_[place] = own.constant(array);
  return values_;
}

bool has_only_values(std::string_view structure) {
  structure.remove_suffix(kNoKeywords.size());
  while (!structure.empty()) {
    const char kind = structure.front();
    structure.remove_prefix(1);
    if (kind == 'n') take_word(structure);
    if (std::string_view("x([n)").find(kind) == std::string_view::npos) return false;
  }
  return true;
}

nb::object rebuild(std::string_view structure, const GraphRef& graph,
                   std::span<const Expr> values) {
  const auto next_leaf = [&graph, next = values.begin()]() mutable {
    nb::object value = nb::inst_alloc(expr_type());
    new (nb::inst_ptr<Handle>(value)) Handle{graph, *next++};
    nb::inst_mark_ready(value);
    return value;
  };
  return Builder(structure, next_leaf).build();
}

nb::object rebuild(std::string_view structure, std::span<const CellInputType> types) {
  return Builder(structure,
                 [next = types.begin()]() mutable { return nb::cast(CellInputType(*next++)); })
      .build();
}

}  // namespace copse::python
