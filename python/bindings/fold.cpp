// The loop of Python's `fold`.

#include "python/bindings/cells.h"

namespace copse::python {
namespace {

/// A cell, and any keywords for each of its calls.
using Partial = std::pair<Tracer&, std::optional<nb::dict>>;
using PerNode = const std::optional<nb::tuple>&;

class Fold {
 public:
  Fold(const GraphHandle& graph, const Tree& tree, bool by_source) : results_(tree.size()) {
    call_.graph = graph.state;
    if (tree.size() > 0) tree.root();
    nodes_.reserve(tree.size());
    children_.reserve(tree.size());
    // Python code may change the tree meanwhile, so its shape is copied.
    for (Index node = 0; node < tree.size(); ++node) {
      children_.insert(children_.end(), tree.children(node).begin(), tree.children(node).end());
      nodes_.push_back({by_source ? tree.source_index(node) : node, children_.size()});
    }
  }

  void apply(const Partial& leaf, const Partial& inner, PerNode inputs) {
    check_length(inputs, "inputs");
    std::size_t first_child = 0;
    for (const auto [position, end] : nodes_) {
      begin_call();
      if (inputs) add_object((*inputs)[position]);
      for (std::size_t i = first_child; i < end; ++i) {
        add_result(results_[nodes_[children_[i]].position]);
      }
      if (call_.size() == 0) {
        throw Error("fold: node " + std::to_string(position) +
                    " is a leaf, but has no input, such as a word's id or an array");
      }
      results_[position] = end_call(first_child == end ? leaf : inner);
      first_child = end;
    }
  }

  /// Replaces each node's result by that of `head`, or drops it if its target is None.
  void apply_head(const Partial& head, PerNode targets) {
    check_length(targets, "targets");
    std::size_t kept = 0;
    for (std::size_t position = 0; position < results_.size(); ++position) {
      if (targets && (*targets)[position].is_none()) continue;
      begin_call();
      add_result(results_[position]);
      if (targets) add_object((*targets)[position]);
      results_[kept++] = end_call(head);
    }
    results_.resize(kept);
  }

  nb::list results() const {
    nb::list list;
    for (const Result& result : results_) {
      list.append(rebuild(*result.structure, call_.graph, values_of(result)));
    }
    return list;
  }

 private:
  struct Node {
    Index position;  ///< In the caller's lists.
    std::size_t end_of_children;
  };
  struct Result {
    const std::string* structure;
    std::size_t first, end;  ///< Among `values_`.
  };

  void check_length(PerNode list, const char* name) const {
    if (!list || list->size() == nodes_.size()) return;
    throw Error("fold: the tree has " + std::to_string(nodes_.size()) + " nodes, but there are " +
                std::to_string(list->size()) + ' ' + name);
  }
  std::span<const Expr> values_of(const Result& result) const {
    return std::span(values_).subspan(result.first, result.end - result.first);
  }

  void begin_call() {
    call_.clear();
    call_.structure += "((";
  }
  void add_object(nb::handle object) {
    if (!object.is_none()) call_.add(object);
  }
  void add_result(const Result& result) {
    call_.structure += *result.structure;
    for (const Expr value : values_of(result)) call_.add(value);
  }
  Result end_call(const Partial& cell) {
    call_.structure += ')';
    call_.end_call(cell.second ? cell.second->ptr() : nullptr);
    const std::size_t first = values_.size();
    return {&cell.first.record(call_, values_), first, values_.size()};
  }

  std::vector<Node> nodes_;
  std::vector<Index> children_;
  std::vector<Result> results_;  // By position.
  std::vector<Expr> values_;
  Flattened call_;  // The arguments of the call that is being put together.
};

}  // namespace

void bind_fold(nb::module_& module) {
  module.def(
      "_fold",
      [](const GraphHandle& graph, const Tree& tree, bool by_source, const Partial& leaf,
         const Partial& inner, PerNode inputs, const std::optional<Partial>& head,
         PerNode targets) {
        Fold fold(graph, tree, by_source);
        fold.apply(leaf, inner, inputs);
        if (head) fold.apply_head(*head, targets);
        return fold.results();
      },
      "graph"_a, "tree"_a, "by_source"_a, "leaf"_a, "inner"_a, "inputs"_a.none(), "head"_a.none(),
      "targets"_a.none());
}

}  // namespace copse::python
