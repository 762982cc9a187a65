#include "python/bindings/threads.h"

namespace copse::python {
namespace {

using Path = const std::filesystem::path&;
using Strings = std::vector<std::string>;

/// As a list counts it. It raises IndexError, which is what ends a `for` loop over the object.
Index position_in(Index size, Index index) {
  if (index < -size || index >= size) throw nb::index_error("the index is out of range");
  return index < 0 ? index + size : index;
}

/// A list with an element for each node.
auto for_nodes(const Tree& tree, const auto& describe) {
  std::vector<decltype(describe(0))> all;
  all.reserve(tree.size());
  for (Index node = 0; node < tree.size(); ++node) all.push_back(describe(node));
  return all;
}

void bind_tree(nb::module_& module) {
  using T = const Tree&;
  nb::class_<Tree> tree(module, "Tree",
                        "An ordered tree of words and labels. Children come before their parents, "
                        "and the root is last.");
  nb::class_<Tree::Node>(tree, "Node", "An empty string means that it has no word, or no label.")
      .def(nb::init<std::string, std::string>(), "word"_a = "", "label"_a = "")
      .def_ro("word", &Tree::Node::word)
      .def_ro("label", &Tree::Node::label)
      .def("__repr__", [](const Tree::Node& self) {
        return nb::str("Node({!r}, {!r})").format(self.word, self.label);
      });
  tree.def(nb::init<>())
      .def_static(
          "from_parents",
          [](const std::vector<Index>& parents,
             const std::optional<std::vector<Tree::Node>>& nodes) {
            return Tree::from_parents(parents, nodes.value_or(std::vector<Tree::Node>()));
          },
          "parents"_a, "nodes"_a = nb::none(),
          "From each node's parent, with -1 for the root. Nodes are renumbered: see "
          "`source_index`.")
      .def(
          "add",
          [](Tree& self, const Tree::Node& node, const std::vector<Index>& children) {
            return self.add(node, children);
          },
          "node"_a, "children"_a = nb::tuple(),
          "Appends a node above some children, and returns its number.")
      .def("__len__", &Tree::size)
      .def(
          "__getitem__", [](T self, Index node) { return self[position_in(self.size(), node)]; },
          "node"_a)
      .def("__iter__",
           [](T self) -> nb::typed<nb::iterator, Tree::Node> {
             return nb::iter(nb::cast(for_nodes(self, [&](Index node) { return self[node]; })));
           })
      .def(
          "__eq__",
          [](T self, nb::handle other) {
            return nb::isinstance<Tree>(other) && self == nb::cast<T>(other);
          },
          "other"_a.none())
      .def("root", &Tree::root, "The number of the last node.")
      .def(
          "children",
          [](T self, Index node) {
            return std::vector(self.children(node).begin(), self.children(node).end());
          },
          "node"_a, "The numbers of a node's children.")
      .def("source_index", &Tree::source_index, "node"_a,
           "Its position among those given to `from_parents`, or in its sentence.")
      .def("depth", &Tree::depth, "The number of nodes on the longest path down.")
      .def("is_binary", &Tree::is_binary,
           "Whether every leaf has a word, and every other node two children and no word.");
  module.def("binarize", binarize, "tree"_a, "A tree with the same words that `is_binary`.");
}

/// The part of Python's `TreeReader` that is not written in Python.
class Reader {
 public:
  Reader(Path path, ReadOptions options, bool skips) {
    if (skips) {
      options.on_invalid = [this](const Error& error) { skipped_.emplace_back(error.what()); };
    }
    without_gil([&] { reader_.emplace(path, std::move(options)); });
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  /// The next tree or None, and the messages for the bad ones before it.
  std::pair<std::optional<Tree>, std::vector<nb::str>> next() {
    std::optional<Tree> tree;
    use([&] { tree = reader_->next(); });
    std::vector<nb::str> messages;
    for (const std::string& each : std::exchange(skipped_, {})) messages.push_back(to_text(each));
    return {std::move(tree), messages};
  }
  nb::str location() {
    std::string place;
    use([&] { place = reader_->location(); });
    return to_text(place);
  }

 private:
  /// A pipe may keep it waiting, so it lets other threads run, but not use it.
  void use(const std::function<void()>& action) {
    if (std::exchange(is_busy_, true)) throw Error("TreeReader: another thread is using it");
    const std::unique_ptr<bool, void (*)(bool*)> done(&is_busy_, [](bool* flag) { *flag = false; });
    without_gil(action);
  }

  std::optional<TreeReader> reader_;
  Strings skipped_;
  bool is_busy_ = false;
};

void bind_reader(nb::module_& module) {
  nb::enum_<TreeFormat>(module, "TreeFormat", "`automatic` goes by the content.")
      .value("automatic", TreeFormat::automatic)
      .value("brackets", TreeFormat::brackets)
      .value("conllu", TreeFormat::conllu)
      .value("jsonl", TreeFormat::jsonl);
  const JsonKeys keys;
  nb::class_<JsonKeys>(module, "JsonKeys", "Which keys of a JSON object make it a node.")
      .def(nb::init<Strings, Strings, Strings>(), nb::kw_only(), "word"_a = keys.word,
           "label"_a = keys.label, "children"_a = keys.children);
  nb::class_<Reader>(module, "_Reader")
      .def("__init__",
           [](Reader* self, Path path, const Choice<TreeFormat>& format, const JsonKeys& json_keys,
              bool join_roots, bool drop_traces, bool skips) {
             new (self) Reader(path,
                               {.format = chosen(format),
                                .json_keys = json_keys,
                                .join_roots = join_roots,
                                .drop_traces = drop_traces},
                               skips);
           })
      .def("next", &Reader::next)
      .def("location", &Reader::location);
}

void bind_vocabulary(nb::module_& module) {
  using V = const Vocabulary&;
  nb::class_<Vocabulary>(module, "Vocabulary",
                         "Numbers distinct strings from 0, in the order that they were added.")
      .def(nb::init<Strings>(), "words"_a = nb::tuple())
      .def_static("from_json", &Vocabulary::from_json, "json"_a, "source"_a = "vocabulary",
                  "Reads a JSON array of strings.")
      .def("to_json", &Vocabulary::to_json, "A JSON array of strings, as C++ reads it.")
      .def("add", &Vocabulary::add, "word"_a, "The word's number. A new word gets the next one.")
      .def("find", &Vocabulary::find, "word"_a, "The word's number, or None.")
      .def(
          "__contains__", [](V self, std::string_view word) { return self.find(word).has_value(); },
          "word"_a)
      .def(
          "__getitem__", [](V self, Index index) { return self[position_in(self.size(), index)]; },
          "index"_a)
      .def("__len__", &Vocabulary::size);
}

}  // namespace

void bind_trees(nb::module_& module) {
  bind_tree(module);
  bind_reader(module);
  bind_vocabulary(module);
}

}  // namespace copse::python
