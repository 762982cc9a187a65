#include "tests/nn/parallel/ranks.h"

#include <atomic>

#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"
#include "tests/support/errors.h"
#include "tests/support/forest.h"
#include "tests/support/kfac.h"

namespace copse {
namespace {

/// The weights after some batches, the last of one tree. K-FAC moves to a new object half-way.
std::vector<Tensor> train(const Communicator& ranks, const std::optional<KfacOptions>& options) {
  const TestModel model(8, ranks.rank());
  Executor executor;
  DataParallel parallel(model.parameters, ranks);
  Optimizer optimizer(executor, model.parameters, Sgd{0.01F, 0.9F});
  std::optional<Kfac> kfac;
  if (options) kfac.emplace(executor, model.parameters, *options, ranks);
  for (const int count : {7, 6, 5, 4, 1}) {
    const std::vector<TestTree> batch = random_forest(count, 30, count);
    std::vector<Index> sizes;
    for (const TestTree& tree : batch) sizes.push_back(std::ssize(tree));
    Graph graph(executor);
    std::vector<Expr> losses;
    for (const Index i : parallel.share(sizes)) losses.push_back(model.loss(graph, {&batch[i], 1}));
    parallel.backward(losses, count);
    if (kfac) kfac->precondition(count, 0.01F);
    optimizer.step();
    if (!kfac || count != 5) continue;
    const TensorMap state = kfac->state();
    kfac.emplace(executor, model.parameters, *options, ranks);
    kfac->load(state);
  }
  return weights_of(model.parameters);
}

TEST_CASE("any number of ranks trains the weights of one, with the same bits on all") {
  const std::vector<std::optional<KfacOptions>> methods{
      std::nullopt, KfacOptions{}, KfacOptions{.delay = 2, .owners = KfacOptions::Owners::root},
      KfacOptions{.share_preconditioning = true}};
  for (const auto& method : methods) {
    const std::vector<Tensor> alone = train({}, method);
    CHECK(error(alone, weights_of(TestModel(8).parameters)) > 1e-3);
    for (const int count : {2, 3}) {
      const auto found =
          on_ranks(count, [&](const Communicator& ranks) { return train(ranks, method); });
      CHECK(error(found[0], alone) < 1e-5);
      for (const std::vector<Tensor>& weights : found) CHECK(same_bits(weights, found[0]));
    }
  }
}

TEST_CASE("ranks that record in groups get the gradients of one graph, step after step") {
  const std::vector<TestTree> batch = random_forest(12, 30);
  const auto gradients = [&](const Communicator& ranks, Index samples_per_group) {
    const TestModel model(8);
    Executor executor({.threads = 3});
    DataParallel parallel(model.parameters, ranks);
    const std::vector<Index> own = parallel.share(std::vector<Index>(batch.size(), 1));
    const auto loss = [&](Graph& graph, Index i) { return model.loss(graph, {&batch[own[i]], 1}); };
    std::vector<Tensor> found;
    // From the second step on, the sums start while the last group is still adding.
    for (int step = 0; step < 2; ++step) {
      parallel.sum_over_ranks([&] {
        return parallel_backward(executor, std::ssize(own), loss,
                                 {.samples_per_group = samples_per_group});
      });
      found = take_gradients(model.parameters);
    }
    return found;
  };
  for (const auto& found :
       on_ranks(2, [&](const Communicator& ranks) { return gradients(ranks, 1); })) {
    CHECK(error(found, gradients({}, 100)) < 1e-5);
  }
}

TEST_CASE("factors are summed before they are divided, also with an empty rank") {
  for (const bool shared : {false, true}) {
    const auto found = on_ranks(3, [&](const Communicator& ranks) {
      ParameterSet parameters;
      const Parameter w = parameters.add("w", {1, 1}, init::constant(2));
      Executor executor;
      DataParallel parallel(parameters, ranks);
      KfacOptions options = plain_kfac();
      options.share_preconditioning = shared;
      Kfac kfac(executor, parameters, options, ranks);
      Graph graph(executor);
      std::vector<Expr> losses;
      if (ranks.rank() > 0) losses.push_back(scalar_tree(graph, w, ranks.rank() - 1));
      const double loss = parallel.backward(losses, 2);
      kfac.precondition(2, 1);
      return Doubles{loss, average_of(kfac, "w.input")[0], 62 * gradient_of(w)[0]};
    });
    for (const Doubles& numbers : found) CHECK_CLOSE(numbers, 10, 62. / 3, 7);
  }
}

TEST_CASE("gradients that are dense, sparse or absent on each rank add up, in any sequence") {
  enum Way { kAbsent, kSparse, kDense, kWays };
  const auto faults = on_ranks(2, [](const Communicator& ranks) {
    ParameterSet parameters;
    Parameter table = parameters.add("table", {3, 1}, init::constant(0));
    Executor executor;
    DataParallel parallel(parameters, ranks);
    std::mt19937 random;
    int wrong = 0;
    for (int step = 0; step < 100; ++step) {
      Graph graph(executor);
      std::vector<Expr> losses;
      Tensor expected({3, 1});
      std::size_t rows = 0;
      for (int rank = 0; rank < 2; ++rank) {
        const auto way = random() % kWays;
        if (way == kAbsent) continue;
        rows = std::min<std::size_t>(rows + (way == kDense ? 3 : 1), 3);
        for (int row = 0; row < 3; ++row) {
          expected.values()[row] += way == kDense || row == rank ? 1 : 0;
        }
        if (rank != ranks.rank()) continue;
        losses.push_back(sum(way == kDense ? graph.parameter(table) : graph.lookup(table, rank)));
      }
      parallel.backward(losses, 1);
      if (table.grad() != expected ||
          detail::state_of(table)->gradient.host().touched().size() != rows) {
        ++wrong;
      }
      table.zero_grad();
    }
    return wrong;
  });
  CHECK(faults == std::vector{0, 0});
}

TEST_CASE("dense gradients start on their way during the backward pass, and tables go as rows") {
  const auto found = on_ranks(2, [](const Communicator& ranks) {
    const TestModel model(8);
    std::size_t most_under_way = 0, bytes = 0;
    Executor executor(
        {.threads = 1, .on_step = [&](const StepEvent& event) {
           if (!event.finished) {
             most_under_way = std::max(
                 most_under_way,
                 dynamic_cast<ThreadTransport&>(detail::transport_of(ranks)).sums_under_way());
           }
         }});
    DataParallel parallel(model.parameters, ranks);
    for (int step = 0; step < 2; ++step) {
      Graph graph(executor);
      bytes = ranks.bytes_sent();
      parallel.backward(std::array{model.loss(graph, random_forest(2, 5))}, 2);
      take_gradients(model.parameters);
    }
    return std::pair(most_under_way, ranks.bytes_sent() - bytes);
  });
  CHECK(found[0].first >= 2);
  constexpr std::size_t kDenseFloats = 24 * 9 + 40 * 17 + 5 * 9;
  CHECK(found[0].second > kDenseFloats * sizeof(float));
  CHECK(found[0].second < (kDenseFloats + 5 * 9 + 20) * sizeof(float));
}

TEST_CASE("calls that would let the ranks drift apart are refused on all") {
  const auto found = on_ranks(2, [](const Communicator& ranks) {
    const TestModel model(2);
    Executor executor;
    DataParallel parallel(model.parameters, ranks);
    Graph graph(executor);
    const std::array losses{model.loss(graph, random_forest(1, 5))};
    parallel.backward(losses, 2);
    const auto message = [](const std::function<void()>& call) -> std::string {
      try {
        call();
      } catch (const Error& error) {
        return error.what();
      }
      return "";
    };
    return message([&] { parallel.backward(losses, 2); }) +
           message([&] { Kfac(executor, model.parameters).precondition(2, 1); }) + message([&] {
             Kfac(executor, model.parameters, {}, ranks).precondition(1 + ranks.rank(), 1);
           });
  });
  CHECK(found[0] == found[1]);
  for (const char* part : {"already summed over the ranks", "it was made for 1 ranks",
                           "one rank gives 1 samples and another 2"}) {
    CHECK_MESSAGE(found[0].find(part) != std::string::npos, part);
  }
}

TEST_CASE("a batch is shared by size, not by count") {
  const auto shares = on_ranks(2, [](const Communicator& ranks) {
    return DataParallel(ParameterSet(), ranks).share(std::vector<Index>{3, 3, 10, 3, 1});
  });
  CHECK(shares[0] == std::vector<Index>{2});
  CHECK(shares[1] == std::vector<Index>{0, 1, 3, 4});
}

TEST_CASE("ranks with different models all refuse to start") {
  std::atomic<int> refusals = 0;
  const auto start = [&](const Communicator& ranks) {
    try {
      return DataParallel(TestModel(2 + ranks.rank()).parameters, ranks);
    } catch (const Error&) {
      ++refusals;
      throw;
    }
  };
  CHECK_FAILS(on_ranks(2, start), "but rank 1 has 'embedding.weight' [1000, 3]");
  CHECK(refusals == 2);
}

}  // namespace
}  // namespace copse
