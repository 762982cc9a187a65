#include "bench/cures.h"

#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include <copse/copse.h>

namespace bench {
namespace {

using copse::Executor;
using copse::Expr;
using copse::Graph;
using copse::Index;
using copse::Linear;
using Cause = copse::Finding::Cause;

constexpr Index kBatch = 64, kWidth = 128;

/// A few layers of one width, and inputs that differ from sample to sample.
struct Net {
  explicit Net(Index size, Index layer_count = 2) : width(size), numbers(1U << 16U) {
    for (Index i = 0; i < layer_count; ++i) {
      layers.emplace_back(parameters, "layer" + std::to_string(i), width, width);
    }
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::sin(static_cast<float>(i));
  }

  Expr input(Graph& graph, Index sample, const copse::Shape& shape) const {
    return graph.input(std::span(numbers).subspan(sample, shape.size()), shape);
  }
  Expr input(Graph& graph, Index sample) const { return input(graph, sample, {width}); }
  Expr operator()(Expr x) const {
    for (const Linear& layer : layers) x = tanh(layer(x));
    return x;
  }

  Index width;
  std::vector<float> numbers;
  copse::ParameterSet parameters;
  std::vector<Linear> layers;
};

std::shared_ptr<Net> make_net(Index width, Index layers = 2) {
  return std::make_shared<Net>(width, layers);
}

template <class Record>
std::vector<Expr> record_all(Index count, const Record& record) {
  std::vector<Expr> results(count);
  for (Index i = 0; i < count; ++i) results[i] = record(i);
  return results;
}

/// Inference on one graph of `count` samples, each of which `record(graph, sample)` gives.
template <class Record>
Writing inference(Index count, Record record, const copse::ExecutorOptions& options = {}) {
  return {options, [=](Executor& executor) {
            Graph graph(executor);
            const Expr total =
                copse::sum(record_all(count, [&](Index i) { return record(graph, i); }));
            graph.infer({&total, 1});
          }};
}

/// Samples that branch on their own state after each pass, `at_once` at a time.
Writing branching(Index at_once, Index passes) {
  return {{}, [=, net = make_net(kWidth)](Executor& executor) {
            Graph graph(executor);
            const auto sample = [&](Index i) {
              Expr h = net->input(graph, i);
              for (Index pass = 0; pass < passes; ++pass) {
                h = (*net)(h);
                if (sum(h).item() < 0) h = -h;
              }
            };
            for (Index first = 0; first < kBatch; first += at_once) {
              if (at_once == 1) {
                sample(first);
              } else {
                for_each_sample(graph, at_once, [&](Index i) { sample(first + i); });
              }
            }
          }};
}

Writing reads(bool cured) { return branching(cured ? kBatch : 1, 2); }

Writing few_waiting(bool cured) { return branching(cured ? kBatch : 2, 4); }

Writing backward_passes(bool cured) {
  return {{}, [=, net = make_net(kWidth)](Executor& executor) {
            Graph graph(executor);
            const auto loss = [&](Index i) { return sum((*net)(net->input(graph, i))); };
            if (cured) return copse::sum(record_all(kBatch, loss)).backward();
            for (Index i = 0; i < kBatch; ++i) loss(i).backward();
          }};
}

Writing lengths(bool cured) {
  return inference(kBatch, [=, net = make_net(kWidth)](Graph& graph, Index i) {
    const copse::Scope scope(graph, "pool");
    const Index length = 3 + i;
    const Expr scores =
        net->input(graph, i, cured ? copse::Shape{length, 1} : copse::Shape{length});
    return (*net)(net->input(graph, i) * sum(softmax(tanh(scores), 0) * scores));
  });
}

Writing own_weights(bool cured) {
  const auto net = make_net(kWidth, cured ? 1 : kBatch);
  const copse::Embedding users(net->parameters, "users", kBatch, kWidth);
  return inference(kBatch, [=](Graph& graph, Index i) {
    const Expr x = net->input(graph, i);
    return tanh(cured ? net->layers[0](x) + users(graph, i) : net->layers[i](x));
  });
}

Writing window(bool cured) {
  return inference(1, [=, net = make_net(kWidth)](Graph& graph, Index /*sample*/) {
    std::vector<Expr> all;
    copse::while_loop(
        [](Index i, Expr /*state*/) { return i < 2 * kBatch; },
        [&](Index i, Expr /*state*/) { return all.emplace_back((*net)(net->input(graph, i))); },
        graph.zeros(kWidth), {cured ? kBatch : 1});
    return copse::sum(all);
  });
}

Writing policy(bool cured) {
  const auto record = [net = make_net(kWidth)](Graph& graph, Index i) {
    return (*net)(net->input(graph, i));
  };
  return inference(kBatch, record,
                   {.policy = cured ? copse::Policy::automatic : copse::Policy::none});
}

Writing small_batches(bool cured) {
  return {{}, [batch = cured ? kBatch : 1, net = make_net(kWidth)](Executor& executor) {
            for (Index first = 0; first < kBatch; first += batch) {
              Graph graph(executor);
              graph.infer(record_all(batch, [&](Index i) {
                Expr h = net->input(graph, first + i);
                for (int step = 0; step < 8; ++step) h = (*net)(h);
                return h;
              }));
            }
          }};
}

Writing vectors(bool cured) {
  constexpr Index kNarrow = 16, kItems = 32;
  return inference(kBatch, [=, net = make_net(kNarrow, 4)](Graph& graph, Index i) {
    const copse::Scope scope(graph, "items");
    const Index first = i * kItems * kNarrow;
    if (cured) return sum((*net)(net->input(graph, first, {kItems, kNarrow})), 0);
    return copse::sum(record_all(
        kItems, [&](Index item) { return (*net)(net->input(graph, first + item * kNarrow)); }));
  });
}

/// Chains of many lengths, with `activate` after each step's product.
template <class Activate>
Writing chains(const Activate& activate, const copse::ExecutorOptions& options = {}) {
  const auto record = [=, net = make_net(16, 1)](Graph& graph, Index i) {
    Expr h = net->input(graph, i);
    for (Index step = 0; step < 4 + i % 8; ++step) h = activate(net->layers[0](h), h);
    return h;
  };
  return inference(2 * kBatch, record, options);
}

Writing broken_cell(bool cured) {
  const auto activate = [](Expr y, Expr h) {
    const Expr gate = sigmoid(y);
    return where(y > h, gate * tanh(y), exp(-gate) * h) + 0.5 * gate;
  };
  return cured ? chains(copse::Traced<2>(activate)) : chains(activate);
}

Writing no_fusion(bool cured) {
  const auto activate = [](Expr y, Expr h) { return sigmoid(y) * tanh(y) + sigmoid(-y) * h * 0.5; };
  return chains(activate, {.fusion = cured});
}

Writing scaled_table(bool cured) {
  const auto net = make_net(kWidth);
  const copse::Embedding words(net->parameters, "words", 8192, kWidth);
  auto optimizer = std::make_shared<std::optional<copse::Optimizer>>();
  return {{}, [=](Executor& executor) {
            if (!*optimizer) optimizer->emplace(executor, net->parameters, copse::Adagrad{});
            Graph graph(executor);
            copse::sum(record_all(kBatch, [&](Index i) {
              const std::array<Index, 4> ids{i, 2 * i, 3 * i, 4 * i};
              const Expr x =
                  cured ? words(graph, ids) * 4
                        : index_select(graph.parameter(words.weight) * 4, 0, graph.indices(ids));
              return sum((*net)(x));
            })).backward();
            (*optimizer)->step();
          }};
}

Writing inferred_then_trained(bool cured) {
  return {{}, [=, net = make_net(kWidth, 4)](Executor& executor) {
            Graph graph(executor);
            const Expr loss = copse::sum(
                record_all(kBatch, [&](Index i) { return sum((*net)(net->input(graph, i))); }));
            if (cured) {
              graph.evaluate({&loss, 1});
            } else {
              graph.infer({&loss, 1});
            }
            loss.backward();
          }};
}

Writing kept_values(bool cured) {
  constexpr Index kRows = 64, kLayers = 48;
  std::vector<Index> neighbours(kRows);
  for (Index i = 0; i < kRows; ++i) neighbours[i] = (i + 1) % kRows;
  return {{}, [=, net = make_net(kWidth)](Executor& executor) {
            Graph graph(executor);
            const Expr total = copse::sum(record_all(16, [&](Index i) {
              const Expr sources = graph.indices(neighbours);
              Expr x = net->input(graph, i, {kRows, kWidth});
              for (Index layer = 0; layer < kLayers; ++layer) x = x - index_select(x, 0, sources);
              return max(x, 0);
            }));
            if (cured) {
              graph.infer({&total, 1});
            } else {
              total.value();
            }
          }};
}

/// A search whose terms are each built on an earlier one, and are scored a few at a time.
Writing growing_terms(bool cured) {
  constexpr Index kCalls = 32, kTerms = 8;
  return {{}, [=, net = make_net(kWidth, 1)](Executor& executor) {
            copse::ValueStore store(executor, 1U << 20U);
            for (Index call = 0; call < kCalls; ++call) {
              Graph graph(executor);
              const auto encode = [&](const auto& self, Index term) -> Expr {
                const auto known = cured ? store.find(graph, term) : std::nullopt;
                if (known) return *known;
                const Expr own = net->input(graph, term);
                const Expr state = (*net)(term < kTerms ? own : own + self(self, term - kTerms));
                return cured ? store.keep(term, state) : state;
              };
              graph.infer(
                  record_all(kTerms, [&](Index i) { return encode(encode, call * kTerms + i); }));
            }
          }};
}

}  // namespace

std::span<const CureTrial> cure_trials() {
  static constexpr std::array<CureTrial, 15> kTrials{{
      {"a read for each sample", Cause::reads, reads},
      {"two samples wait at a time", Cause::reads, few_waiting},
      {"a backward pass for each sample", Cause::reads, backward_passes},
      {"vectors of many lengths", Cause::shapes, lengths},
      {"a weight for each sample", Cause::weights, own_weights},
      {"a window of one", Cause::window, window},
      {"no policy", Cause::policy, policy},
      {"a graph for each sample", Cause::serial, small_batches},
      {"a vector for each item", Cause::overhead, vectors},
      {"a where within a cell", Cause::cells, broken_cell},
      {"no fusion", Cause::cells, no_fusion},
      {"a table scaled whole", Cause::table, scaled_table},
      {"infer before backward", Cause::recomputed, inferred_then_trained},
      {"value in place of infer", Cause::kept, kept_values},
      {"terms scored from scratch", Cause::repeats, growing_terms},
  }};
  return kTrials;
}

copse::Profile profile_run(copse::Executor& executor, const Writing& writing) {
  executor.reset_profile();
  writing.run(executor);
  return executor.profile();
}

}  // namespace bench
