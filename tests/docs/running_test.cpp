// The guides on control flow, profiling, serving and search.

#include <future>

#include "tests/docs/example.h"

namespace docs::running {

TEST_CASE("samples that wait") {
  struct Sample {
    float start;
    Index label;
  };
  struct {
    static Expr start(copse::Graph& graph, const Sample& x) { return graph.input({x.start}); }
    static Expr confidence(Expr h) { return h; }
    static Expr refine(Expr h) { return h + 0.25; }
    static Expr classify(Expr h) { return copse::with_grad(copse::cat({h, -h})); }
  } const model;
  const std::vector<Sample> batch{{0, 0}, {0.5, 1}};
  copse::Executor executor;
  copse::Graph graph(executor);
#include "control-flow/samples_that_wait_1.cpp"
  CHECK(losses[1].item() - losses[0].item() == doctest::Approx(2));
  CHECK(executor.profile().evaluations <= 6);
}

TEST_CASE("loops") {
  const Index length = 3, hidden = 2;
  copse::ParameterSet parameters;
  const copse::Linear project(parameters, "project", 1, hidden), recur(parameters, "recur", 2, 2);
  const copse::GruCell gru(parameters, "gru", 1, hidden);
  copse::Executor executor;
  copse::Graph graph(executor);
  const std::vector<Expr> x(length, graph.input({1})), xs(x.begin(), x.end());
  const Expr h0 = graph.zeros({hidden});
#include "control-flow/loops_1.cpp"
  Expr expected = h0;
  for (const Expr each : x) expected = tanh(project(each) + recur(expected));
  CHECK(last.value() == expected.value());
  CHECK(all.at(1).value() == gru(x[1], gru(x[0], h0)).value());
}

TEST_CASE_FIXTURE(Example, "profiling") {
  copse::ParameterSet parameters;
  const copse::Embedding embed(parameters, "embed", 100, 256);
  const copse::Linear think(parameters, "think", 256, 256);
  std::vector<std::vector<Index>> sentences;
  std::vector<std::vector<float>> scores;
  for (Index i = 0; i < 64; ++i) {
    sentences.emplace_back(3 + i % 40, i);
    scores.emplace_back(sentences.back().size(), 1);
  }
  std::vector<Expr> results(64);
  copse::Executor executor;
  copse::Graph graph(executor);
#include "profiling/curing_a_model_1.cpp"
  const std::string saved = to_json(executor.profile());
#include "profiling/profiling_1.cpp"
#include "profiling/comparing_two_runs_1.cpp"
  CHECK(has(finish(), "efficiency"));
  CHECK(before.findings.at(0).cause == copse::Finding::Cause::reads);
  CHECK(has(copse::read_file("change.html"), "for_each_sample"));
}

TEST_CASE_FIXTURE(Example, "serving") {
  Parity model;
  const Index tree = 3;
  copse::ParameterSet& parameters = model.parameters;
  const std::string path = "weights";
  parameters["classify.bias"].assign(copse::Tensor({2}, {0, 100}));
  copse::save_checkpoint(path, {parameters.state()});
  std::promise<Index> replied;
  const auto sample = [&](copse::Graph& graph) { return std::vector{model.logits(graph, tree)}; };
  const auto reply = [&](const auto& values) { replied.set_value(values[0].argmax()); };
#include "serving/serving_1.cpp"
#include "serving/new_weights_1.cpp"
#include "serving/serving_2.cpp"
  finish();
  CHECK(label == 1);
  CHECK(replied.get_future().get() == 1);
}

#include "search/a_plain_scorer_1.cpp"

/// The guide's functions that assume a net and a store.
struct WithStore {
#include "search/keep_states_between_calls_2.cpp"

  Scorer net;
  copse::ValueStore& store;
};

TEST_CASE("a net inside a search") {
  const Term leaf{1, 7, {}}, pair{2, 8, {&leaf, &leaf}};
  const Term* term = &pair;
  const Scorer net;
  copse::Executor executor;
  copse::Graph graph(executor);
  const float expected = score(graph, net, std::array{term}).front();
  const auto combine = std::bind_front(&Scorer::combine, &net, std::ref(graph));
#include "search/keep_states_between_calls_1.cpp"
  CHECK(net.head(state).item() == expected);

  WithStore kept{net, store};
  struct Search {
    explicit Search(std::vector<float>* list) : scores(list) {}
    bool done() const { return scores->size() == 3; }
    static Index candidates() { return 1; }
    void expand(float score) const { scores->push_back(score); }
    std::vector<float>* scores;
  };
  std::vector<float> first, second;
  const std::array problems{&first, &second};
  const auto score = [&](copse::Graph& own, auto&&... /*the rest*/) {
    return net.head(kept.encode(own, pair)).item();
  };
#include "search/run_many_searches_for_long_1.cpp"
  CHECK(second == std::vector(3, expected));
  CHECK(store.stats().hits >= 6);
}

}  // namespace docs::running
