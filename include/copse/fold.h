#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace copse {

namespace detail {

/// The node that an element of a range of children stands for, or null.
template <class Node, class Element>
const Node* node_address(const Element& element) {
  if constexpr (std::is_convertible_v<const Element*, const Node*>) {
    return std::addressof(element);
  } else if constexpr (!std::is_same_v<std::unwrap_reference_t<Element>, Element>) {
    return node_address<Node>(element.get());
  } else {
    return element ? std::addressof(*element) : nullptr;
  }
}

/// A node whose children are being visited. It points into itself, so it cannot move.
template <class Node, class Children>
class FoldFrame {
 public:
  FoldFrame(const Node& node, Children& children, std::size_t first_result)
      : node_(node), first_result_(first_result), range_(std::invoke(children, node)) {}
  FoldFrame(const FoldFrame&) = delete;
  FoldFrame& operator=(const FoldFrame&) = delete;

  const Node& node() const { return node_; }
  std::size_t first_result() const { return first_result_; }

  /// The next child, valid until the next call, or null after the last.
  const Node* next_child() {
    // Stepping on may invalidate an element, so it waits until that child is finished.
    if (std::exchange(started_, true)) ++position_;
    for (; position_ != std::ranges::end(range_); ++position_) {
      if (const Node* child = current()) return child;
    }
    return nullptr;
  }

 private:
  using Range = std::invoke_result_t<Children&, const Node&>;
  using Iterator = decltype(std::ranges::begin(std::declval<Range&>()));
  using Element = std::iter_reference_t<Iterator>;
  static constexpr bool kByValue = !std::is_reference_v<Element>;

  const Node* current() {
    if constexpr (kByValue) {
      return node_address<Node>(held_.emplace(*position_));
    } else {
      return node_address<Node>(*position_);
    }
  }

  const Node& node_;
  std::size_t first_result_;
  Range range_;
  Iterator position_ = std::ranges::begin(range_);
  bool started_ = false;
  std::optional<std::conditional_t<kByValue, std::remove_cv_t<Element>, char>> held_;
};

/// Calls `combine` on the results from `first` on.
template <class Result, class Node, class Combine>
Result combine_tail(Combine& combine, const Node& node, std::vector<Result>& results,
                    std::size_t first) {
  if constexpr (std::is_same_v<Result, bool>) {
    // A vector<bool> is packed, so no span can view it.
    const std::size_t count = results.size() - first;
    const auto flags = std::make_unique<bool[]>(count);
    std::copy(results.end() - static_cast<std::ptrdiff_t>(count), results.end(), flags.get());
    return std::invoke(combine, node, std::span<bool>(flags.get(), count));
  } else {
    return std::invoke(combine, node, std::span<Result>(results).subspan(first));
  }
}

/// `fold`, but a node for which `known` gives a result is not entered.
template <class Result, class Node, class Children, class Combine, class Known>
Result fold_unless_known(const Node& root, Children& children, Combine&& combine,
                         const Known& known) {
  if (std::optional<Result> found = known(root)) return std::move(*found);
  std::deque<FoldFrame<Node, Children>> path;
  std::vector<Result> results;
  path.emplace_back(root, children, 0);
  while (true) {
    auto& frame = path.back();
    if (const Node* child = frame.next_child()) {
      if (std::optional<Result> found = known(*child)) {
        results.push_back(std::move(*found));
      } else {
        path.emplace_back(*child, children, results.size());
      }
      continue;
    }
    Result result = combine_tail(combine, frame.node(), results, frame.first_result());
    if (path.size() == 1) return result;
    while (results.size() > frame.first_result()) results.pop_back();
    results.push_back(std::move(result));
    path.pop_back();
  }
}

}  // namespace detail

/// Folds an application's own tree from the bottom up, left to right, without recursion.
///
/// `children(node)` is called once per node. It returns, by reference or by value, a range of
/// nodes, raw or smart pointers, or reference wrappers. Null pointers are skipped.
/// `combine(node, std::span<Result>)` makes a node's result from its children's, and may move
/// from them. A node that is reached along two paths is folded twice.
///
///     const int size = fold<int>(root, &Term::arguments, [](const Term&, std::span<int> sizes) {
///       return std::accumulate(sizes.begin(), sizes.end(), 1);
///     });
template <class Result, class Node, class Children, class Combine>
Result fold(const Node& root, Children children, Combine combine) {
  return detail::fold_unless_known<Result>(root, children, combine,
                                           [](const Node&) { return std::optional<Result>(); });
}

}  // namespace copse
