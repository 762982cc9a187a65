// The ways in which a search calls a small net, each written for one node, plan or sequence.

#include <array>
#include <chrono>
#include <cmath>
#include <map>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include <copse/copse.h>

#include "bench/prover.h"
#include "bench/worker.h"

namespace bench {
namespace {

using copse::Expr;
using copse::Graph;
using copse::Index;
using copse::Linear;

struct SearchJob {
  std::string workload = "prover", style;
  Index count = 1, batch = 1;
};

/// Times `body`, which returns the total loss of so many samples.
template <class Body>
nlohmann::json timed(Index samples, const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  const double loss = body();
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  return {{"samples", samples},
          {"loss", loss / static_cast<double>(samples)},
          {"seconds", {{"wall", wall.count()}}}};
}

struct Search {
  SearchJob job;
  copse::Executor executor{{.threads = 1}};
  copse::ParameterSet parameters{0};
  Proof proof{job.count, job.batch};  ///< The others take only features from it.
};

/// See `Proof`.
struct Prover : Search {
  nlohmann::json run_pass() {
    copse::ValueStore store(executor, std::size_t{1} << 30U);
    Graph graph(executor);
    Expr axiom;
    for (Index node = 0; node < Proof::kAxioms; ++node) {
      axiom = store.keep(node, graph.input(proof.features(node)));
    }
    graph.evaluate({&axiom, 1});
    std::vector<Expr> wanted;
    return proof.run_pass([&](Index known, std::span<float> scores) {
      graph.clear();
      wanted.clear();
      for (Index node = known; node < known + proof.batch; ++node) {
        const auto parent = [&](int side) {
          return store.find(graph, Proof::parent(node, side, known)).value_or(Expr());
        };
        const Expr x = copse::cat({graph.input(proof.features(node)), parent(0), parent(1)});
        wanted.push_back(select(store.keep(node, norm(second(relu(first(x))))), 0, 0));
      }
      graph.infer(wanted, scores);
    });
  }

  Linear first{parameters, "first", 3 * Proof::kState, Proof::kHidden};
  Linear second{parameters, "second", Proof::kHidden, Proof::kState};
  copse::LayerNorm norm{parameters, "norm", {Proof::kState}};
};

/// QPPNet on batches of plans that each differ from one plan of 14 nodes in a leaf, and so in the
/// three nodes above that. The style "memo" looks each node up in a map.
struct Candidates : Search {
  static constexpr Index kState = 32, kKinds = 5, kNodes = 14;

  /// Position p has its children at 2p and 2p + 1, and the root is at 1.
  Expr encode(Graph& graph, Index position, Index candidate) {
    if (position > kNodes) return zeros;
    Index changed = kNodes - candidate % (kNodes / 2);
    while (changed > position) changed /= 2;
    const Index id = position + (changed == position ? kNodes * (candidate + 1) : 0);
    if (const auto found = memo.find(id); found != memo.end()) return found->second;
    const Linear* net = &layers[4 * kinds[position]];
    const Expr x =
        copse::cat({graph.input(proof.features(id)), encode(graph, 2 * position, candidate),
                    encode(graph, 2 * position + 1, candidate)});
    const Expr state = net[3](relu(net[2](relu(net[1](relu(net[0](x)))))));
    if (has_memo) memo.emplace(id, state);
    return state;
  }

  nlohmann::json run_pass() {
    return timed(job.count, [&] {
      double loss = 0;
      std::mt19937 random;
      std::vector<Expr> wanted(job.batch);
      std::vector<float> costs(job.batch);
      for (Index done = 0; done < job.count; done += job.batch) {
        Graph graph(executor);
        memo.clear();
        for (Index& kind : kinds) kind = static_cast<Index>(random() % kKinds);
        zeros = graph.zeros({kState});
        for (Index i = 0; i < job.batch; ++i) wanted[i] = select(encode(graph, 1, i), 0, 0);
        graph.infer(wanted, costs);
        for (const float cost : costs) loss += cost * cost;
      }
      return loss;
    });
  }

  std::vector<Linear> make_layers() {
    std::vector<Linear> all;
    all.reserve(4 * kKinds);
    for (Index i = 0; i < 4 * kKinds; ++i) {
      all.emplace_back(parameters, "layer" + std::to_string(i), i % 4 == 0 ? 3 * kState : 128,
                       i % 4 == 3 ? kState : 128);
    }
    return all;
  }

  std::vector<Linear> layers = make_layers();
  bool has_memo = job.style == "memo";
  std::unordered_map<Index, Expr> memo;
  std::array<Index, kNodes + 1> kinds{};  ///< By position. Each batch draws its own.
  Expr zeros;
};

/// Monte Carlo tree searches, side by side. Each simulation walks down by upper confidence bounds,
/// and has a net judge the position that it reaches. Unless the style is "hold", it then releases
/// what it recorded. With "queue" the games are requests.
struct Games : Search {
  static constexpr Index kMoves = 4, kHidden = 128;

  struct Position {
    float prior, total = 0, visits = 0;
    std::int32_t first_child = 0;
  };

  double play(Graph& graph, Index game) const {
    const copse::NoGrad no_grad(graph);
    std::vector<Position> tree{{1}};
    std::vector<Index> path;
    for (Index simulation = 0; simulation < job.count; ++simulation) {
      for (path.assign(1, 0); tree[path.back()].first_child != 0;) {
        const Position& at = tree[path.back()];
        const auto moves = std::span(tree).subspan(at.first_child, kMoves);
        const auto bound = [&](const Position& move) {
          return (move.total + move.prior * std::sqrt(at.visits)) / (1 + move.visits);
        };
        path.push_back(at.first_child +
                       (std::ranges::max_element(moves, {}, bound) - moves.begin()));
      }
      const Expr h =
          relu(second(relu(first(graph.input(proof.features(31 * game + path.back()))))));
      const std::vector<float> verdict =
          copse::cat({softmax(policy(h)), tanh(value(h))}).to_vector();
      tree[path.back()].first_child = static_cast<std::int32_t>(tree.size());
      for (Index move = 0; move < kMoves; ++move) tree.push_back({verdict[move]});
      for (const Index position : path) {
        tree[position].total += verdict.back();
        ++tree[position].visits;
      }
      if (job.style != "hold") graph.release();
    }
    return tree[0].total;
  }

  nlohmann::json run_pass() {
    return timed(job.count * job.batch, [&] {
      double total = 0;
      if (job.style == "queue") {
        copse::RequestQueue queue(executor);
        for (Index game = 0; game < job.batch; ++game) {
          queue.submit([&, game](Graph& graph) {
            total += play(graph, game);
            return std::vector<Expr>();
          });
        }
      } else {
        Graph graph(executor);
        for_each_sample(graph, job.batch, [&](Index game) { total += play(graph, game); });
      }
      return total;
    });
  }

  Linear first{parameters, "first", Proof::kState, kHidden};
  Linear second{parameters, "second", kHidden, kHidden};
  Linear policy{parameters, "policy", kHidden, kMoves};
  Linear value{parameters, "value", kHidden, 1};
};

/// Beam search with a GRU. The loss is the cost of a sequence's best continuation.
struct Beams : Search {
  static constexpr Index kWidth = 128, kWords = 2000, kBeam = 5, kSteps = 20;

  float decode(Graph& graph, Index sequence) const {
    std::vector<Index> words{sequence % kWords}, parents{0};
    Expr states = graph.zeros({1, kWidth}), scores = graph.zeros({1, 1});
    for (Index step = 0; step < kSteps; ++step) {
      states = gru(embedding(graph, words), index_select(states, 0, graph.indices(parents)));
      const auto [best, places] = topk(flatten(log_softmax(output(states)) + scores), kBeam);
      scores = unsqueeze(best, 1);
      words = parents = graph.infer(std::array{places, best, states})[0].to_vector<Index>();
      for (Index& word : words) word %= kWords;
      for (Index& parent : parents) parent /= kWords;
    }
    return -scores.to_vector()[0];
  }

  nlohmann::json run_pass() {
    return timed(job.count, [&] {
      double loss = 0;
      for (Index done = 0; done < job.count; done += job.batch) {
        Graph graph(executor);
        for_each_sample(graph, job.batch, [&](Index i) { loss += decode(graph, done + i); });
      }
      return loss;
    });
  }

  copse::Embedding embedding{parameters, "embedding", kWords, kWidth};
  copse::GruCell gru{parameters, "gru", kWidth, kWidth};
  Linear output{parameters, "output", kWidth, kWords};
};

template <class Workload>
Pass start(const SearchJob& job) {
  const std::shared_ptr<Workload> workload(new Workload{{job}});
  set_initial_weights(workload->parameters);
  return [workload] { return workload->run_pass(); };
}

int run(int argc, char** argv) {
  const std::map<std::string, Pass (*)(const SearchJob&)> workloads{
      {"prover", start<Prover>},
      {"candidates", start<Candidates>},
      {"games", start<Games>},
      {"beams", start<Beams>}};
  SearchJob job;
  CLI::App app{"Times a search in Copse, one pass per line of input."};
  app.add_option("--workload", job.workload)->check(CLI::IsMember(workloads));
  app.add_option("--style", job.style)->check(CLI::IsMember({"memo", "hold", "queue"}));
  app.add_option("--count", job.count, "Nodes, plans, simulations or sequences")
      ->check(CLI::PositiveNumber);
  app.add_option("--batch", job.batch, "How many at a time")->check(CLI::PositiveNumber);
  return serve_passes(app, argc, argv, [&] { return workloads.at(job.workload)(job); });
}

}  // namespace
}  // namespace bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in declaring an option would escape.
int main(int argc, char** argv) { return bench::run(argc, argv); }
