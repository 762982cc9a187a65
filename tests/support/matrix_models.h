#pragma once

// Runs the benchmark's models of matrices on samples of chosen sizes.

#include <array>
#include <random>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "bench/matrix_workloads.h"
#include "tests/support/numbers.h"

namespace copse {

inline constexpr std::array kMatrixModels{"gin", "gat", "d-mpnn", "transformer",
                                          "tree-convolution"};

/// A molecule, a pair of sentences or a query plan, whichever the model takes, with `size` rows.
inline nlohmann::json matrix_sample(const std::string& model, Index size, unsigned seed) {
  std::mt19937 random(seed);
  const auto features = [&](Index count) { return random_tensor({count}, random()).to_vector(); };
  const auto positions = [&](Index count, Index limit) {
    std::vector<Index> list(count);
    for (Index& position : list) position = static_cast<Index>(random() % limit);
    return list;
  };
  if (model == "transformer") {
    return {{"first", positions(size, 100)}, {"second", positions(size, 100)}, {"label", seed % 3}};
  }
  if (model == "tree-convolution") {
    return {{"rows", features(32 * size)},
            {"triples", positions(3 * size, size + 1)},
            {"kinds", positions(size, 5)},
            {"target", 1}};
  }
  const Index edges = 2 * (size - 1);
  return {{"rows", features(72 * size)},
          {"edges", features(14 * edges)},
          {"sources", positions(edges, size)},
          {"targets", positions(edges, size)},
          {"target", 1}};
}

struct MatrixRun {
  MatrixRun(const ExecutorOptions& options, const std::string& model, std::span<const Index> sizes,
            bool trains) {
    ParameterSet parameters;
    const auto workload = bench::make_matrix_workload(model, parameters);
    Executor executor(options);
    Graph graph(executor);
    std::vector<Expr> samples;
    for (unsigned i = 0; i < sizes.size(); ++i) {
      workload->add_sample(matrix_sample(model, sizes[i], i));
      samples.push_back(workload->loss(graph, i));
    }
    if (trains) mean(samples).backward();
    losses = graph.infer(samples);
    profile = executor.profile();
    if (trains) gradients = take_gradients(parameters);
  }

  std::vector<Tensor> losses, gradients;
  Profile profile;
};

inline void check_steps_do_not_depend_on_sizes(const ExecutorOptions& options, bool trains) {
  std::vector<Index> different(64);
  for (Index i = 0; i < 64; ++i) different[i] = 1 + i * 27 % 64;
  const std::vector<Index> same(64, 3);
  for (const std::string model : kMatrixModels) {
    CAPTURE(model);
    const Profile mixed = MatrixRun(options, model, different, trains).profile;
    const Profile even = MatrixRun(options, model, same, trains).profile;
    CHECK(mixed.forward.kernels == even.forward.kernels);
    CHECK(mixed.backward.kernels == even.backward.kernels);
    CHECK(mixed.recorded_ops == even.recorded_ops);
    CHECK(mixed.forward.kernels < 64);
  }
}

}  // namespace copse
