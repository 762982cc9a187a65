#include "python/bindings/structure.h"

#include <cstring>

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
  if (!nb::hasattr(tuple, "_fields")) return std::nullopt;
  types.push_back(tuple.type().inc_ref().ptr());
  return types.size() - 1;
}

class Builder {
 public:
  Builder(std::string_view structure, const std::shared_ptr<GraphState>& graph,
          std::span<const Expr> values)
      : rest_(structure), graph_(graph), next_(values.begin()) {}

  nb::object build() {
    const char kind = rest_.front();
    rest_.remove_prefix(1);
    switch (kind) {
      case 'x':
        return nb::cast(Handle{graph_, *next_++});
      case 'N':
        return nb::none();
      case 'T':
      case 'F':
        return nb::bool_(kind == 'T');
      case 's': {
        const std::size_t size = take_word(rest_);
        return to_text(std::exchange(rest_, rest_.substr(size)).substr(0, size));
      }
      case 'n': {
        const nb::handle type = tuple_types()[take_word(rest_)];
        return call_python(type, nb::tuple(items()));
      }
      case '[':
        return items();
      case '{':
        return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(items());
      default:
        return nb::tuple(items());
    }
  }

 private:
  nb::list items() {
    nb::list list;
    while (rest_.front() != ')') list.append(build());
    rest_.remove_prefix(1);
    return list;
  }

  std::string_view rest_;
  const std::shared_ptr<GraphState>& graph_;
  std::span<const Expr>::iterator next_;
};

}  // namespace

void Flattened::add(nb::handle object, int depth) {
  constexpr int kDeepest = 32;
  if (depth > kDeepest)
    throw nb::value_error("a cell's arguments and results may be nested only 32 deep");
  const auto add_leaf = [&](auto leaf) {
    structure += 'x';
    leaves.emplace_back(std::move(leaf));
  };
  const auto add_items = [&](const nb::tuple& items) {
    for (const nb::handle item : items) add(item, depth + 1);
    structure += ')';
  };

  if (nb::isinstance<Handle>(object)) return add_leaf(nb::cast<Handle>(object));
  if (nb::isinstance<nb::tuple>(object)) {
    const auto type = number_of_type(object);
    structure += type ? 'n' : '(';
    if (type) append_word(structure, *type);
    return add_items(nb::borrow<nb::tuple>(object));
  }
  if (const auto number = to_number(object)) {
    if (number->dtype() == DType::int64) return add_leaf(number->integer());
    if (number->dtype() != DType::boolean)
      return add_leaf(Tensor({}, {static_cast<float>(number->real())}));
    structure += number->integer() != 0 ? 'T' : 'F';
  } else if (object.is_none()) {
    structure += 'N';
  } else if (nb::isinstance<nb::str>(object)) {
    const auto text = nb::cast<std::string_view>(object);
    append_word(structure += 's', text.size());
    structure += text;
  } else if (nb::isinstance<nb::list>(object)) {
    structure += '[';
    add_items(nb::tuple(object));
  } else if (nb::isinstance<nb::dict>(object)) {
    structure += '{';
    add_items(nb::tuple(object.attr("items")()));
  } else if (nb::hasattr(object, "__dlpack__")) {
    add_leaf(to_tensor(object));
  } else {
    throw nb::type_error(
        nb::str("a cell takes and returns values, numbers, arrays, None and strings, in tuples, "
                "lists and dicts, but got {}")
            .format(nb::repr(object.type()))
            .c_str());
  }
}

void Flattened::clear() {
  structure.clear();
  leaves.clear();
}

void Flattened::record(Graph& graph, std::vector<Expr>& values) const {
  for (const auto& leaf : leaves) {
    if (const auto* handle = std::get_if<Handle>(&leaf)) {
      values.push_back(handle->get());
    } else if (const auto* index = std::get_if<Index>(&leaf)) {
      values.push_back(graph.index(*index));
    } else {
      values.push_back(graph.constant(std::get<Tensor>(leaf)));
    }
  }
}

nb::object rebuild(std::string_view structure, const std::shared_ptr<GraphState>& graph,
                   std::span<const Expr> values) {
  return Builder(structure, graph, values).build();
}

}  // namespace copse::python
