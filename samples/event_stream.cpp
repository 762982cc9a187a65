// A network that changes by timed events, each edge event updating the states of its two ends. The
// code handles one event at a time, and the runtime finds those that are independent.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include <fmt/format.h>

#include <copse/copse.h>

#include "samples/common/console.h"
#include "samples/common/program.h"
#include "samples/common/speedup.h"

namespace {

using copse::Expr;
using copse::Index;
using samples::print;

constexpr Index kWidth = 128;
constexpr std::size_t kEventsPerGraph = 1000;

struct Event {
  enum Kind { kAddEdge, kDeleteEdge, kAddNode, kDeleteNode };

  Kind kind;
  double time;
  Index node, other = 0;
};

/// An endless stream of random events, on a network of a few hundred nodes.
class Source {
 public:
  std::vector<Event> take(std::size_t count) {
    std::vector<Event> events(count);
    std::ranges::generate(events, [&] { return next(); });
    return events;
  }

 private:
  Event next() {
    constexpr std::size_t kNodes = 400, kEdges = 800;
    time_ += std::exponential_distribution()(random_);
    if (nodes_.size() < kNodes) return {Event::kAddNode, time_, nodes_.emplace_back(created_++)};
    if (random_() % 50 == 0) {
      const Index node = remove_any(nodes_);
      std::erase_if(edges_,
                    [&](const auto& edge) { return edge.first == node || edge.second == node; });
      return {Event::kDeleteNode, time_, node};
    }
    if (random_() % kEdges < edges_.size() / 2) {
      const auto [a, b] = remove_any(edges_);
      return {Event::kDeleteEdge, time_, a, b};
    }
    const std::size_t a = random_() % kNodes;
    const std::size_t b = (a + 1 + random_() % (kNodes - 1)) % kNodes;
    edges_.emplace_back(nodes_[a], nodes_[b]);
    return {Event::kAddEdge, time_, nodes_[a], nodes_[b]};
  }

  template <class Item>
  Item remove_any(std::vector<Item>& items) {
    const Item item = std::exchange(items[random_() % items.size()], Item(items.back()));
    items.pop_back();
    return item;
  }

  std::mt19937 random_;
  double time_ = 0;
  Index created_ = 0;
  std::vector<Index> nodes_;
  std::vector<std::pair<Index, Index>> edges_;
};

struct Model {
  copse::ParameterSet parameters;
  copse::GruCell cell{parameters, "cell", kWidth + 2, kWidth};
};

class Network {
 public:
  /// Runs the events as one graph. Returns the longest chain of updates that a state needed.
  Index advance(copse::Executor& executor, const Model& model, std::span<const Event> events) {
    copse::Graph graph(executor);
    for (const Event& event : events) handle(graph, model, event);

    // Only values outlive the graph, so memory does not grow with the stream.
    std::vector<Node*> changed;
    std::vector<Expr> states;
    for (const Event& event : events) {
      for (const Index id : {event.node, event.other}) {
        const auto found = nodes_.find(id);
        if (found == nodes_.end() || !found->second.pending) continue;
        changed.push_back(&found->second);
        states.push_back(*std::exchange(found->second.pending, std::nullopt));
      }
    }
    std::vector<copse::Tensor> values = graph.infer(states);
    Index longest = 0;
    for (std::size_t i = 0; i < changed.size(); ++i) {
      changed[i]->state = std::move(values[i]);
      longest = std::max(longest, std::exchange(changed[i]->chain, 0));
    }
    return longest;
  }

  bool operator==(const Network& other) const {
    return std::ranges::equal(nodes_, other.nodes_, [](const auto& a, const auto& b) {
      return a.second.state == b.second.state;
    });
  }

 private:
  struct Node {
    double last_time;
    copse::Tensor state{copse::Shape{kWidth}};
    std::optional<Expr> pending;  ///< The new state, if an event in this graph changed it.
    Index chain = 0;              ///< The longest chain of updates behind `pending`.
  };

  void handle(copse::Graph& graph, const Model& model, const Event& event) {
    if (event.kind == Event::kAddNode) {
      nodes_.emplace(event.node, Node{event.time});
    } else if (event.kind == Event::kDeleteNode) {
      nodes_.erase(event.node);
    } else {
      Node& a = nodes_.at(event.node);
      Node& b = nodes_.at(event.other);
      const auto state_of = [&](const Node& node) {
        return node.pending ? *node.pending : graph.constant(node.state);
      };
      const auto update = [&](Node& node, Expr own, Expr other) {
        const auto idle =
            static_cast<float>(std::log1p(event.time - std::exchange(node.last_time, event.time)));
        node.pending = model.cell(
            cat(other, graph.input({event.kind == Event::kAddEdge ? 1.0F : -1.0F, idle})), own);
      };
      const Expr of_a = state_of(a);
      const Expr of_b = state_of(b);
      update(a, of_a, of_b);
      update(b, of_b, of_a);
      a.chain = b.chain = std::max(a.chain, b.chain) + 1;
    }
  }

  std::map<Index, Node> nodes_;
};

void run(int graphs) {
  const Model model;
  copse::Executor executor({.threads = 1});
  Source source;
  Network network;
  for (int graph = 1; graph <= graphs; ++graph) {
    executor.reset_profile();
    const Index chain = network.advance(executor, model, source.take(kEventsPerGraph));
    if (graph != 2 && graph != graphs) continue;
    const copse::Profile profile = executor.profile();
    print(fmt::format("- Graph {}: {} events, longest chain {}, products {}, peak kB {}.\n", graph,
                      kEventsPerGraph, chain, profile.matmul_kernels, profile.peak_bytes / 1000));
  }

  const std::vector<Event> events = source.take(2 * kEventsPerGraph);
  const auto in_graphs_of = [&](std::size_t size) {
    Network copy = network;
    for (const auto part : copse::training::batches(events, size)) {
      copy.advance(executor, model, part);
    }
    return copy;
  };
  const auto batched = [&] { return in_graphs_of(kEventsPerGraph); };
  const auto sequential = [&] { return in_graphs_of(1); };
  if (batched() != sequential()) {
    throw copse::Error("the states differ from sequential execution's");
  }
  print(fmt::format(
      "- The states equal those of one event at a time, and come {:.1f} times as fast.\n",
      samples::speedup(batched, sequential)));
}

}  // namespace

int main(int argc, char** argv) {
  return samples::run_program("copse-event-stream [GRAPHS]", argc, argv,
                              [](const samples::Arguments& arguments) {
                                arguments.expect(0, 1);
                                run(arguments.count(0, 200));
                              });
}
