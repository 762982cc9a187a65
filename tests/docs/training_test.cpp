// The guides on training, threads, precision and the GPU.

#include "tests/docs/example.h"

#ifdef COPSE_HAS_MPI
#include <copse/mpi.h>
#endif

namespace docs {
namespace {

struct Training : Example {
  Expr loss(copse::Graph& graph, Index number) const { return model.loss(graph, number); }
  Expr mean_loss(copse::Graph& graph, std::span<const Index> batch) const {
    return model.mean_loss(graph, batch);
  }
  void check_that_it_learned() {
    finish();
    CHECK(model.mean_loss(executor, samples) < first_loss * 0.9F);
  }

  Parity model;
  copse::ParameterSet& parameters = model.parameters;
  copse::Executor executor;
  std::vector<Index> samples{0, 1, 2, 3, 4, 5, 6, 7};
  std::vector<std::vector<Index>> batches{20, samples};
  float first_loss = model.mean_loss(executor, samples);
};

}  // namespace

TEST_CASE_FIXTURE(Training, "an optimizer, its schedule and its checkpoint") {
  const Index epochs = 200, steps = epochs, seed = 1;
#include "training/optimizers_1.cpp"
  {
#include "training/batches_groups_and_schedules_1.cpp"
  }
  const Index step = steps;
#include "training/saving_1.cpp"
  check_that_it_learned();
  CHECK(loaded.metadata.at("step") == "200");
}

TEST_CASE_FIXTURE(Training, "K-FAC") {
#include "training/k_fac_1.cpp"
  check_that_it_learned();
}

#ifdef COPSE_HAS_MPI
TEST_CASE_FIXTURE(Training, "several machines") {
  const float rate = copse::Kfac::kLearningRate;
  copse::Optimizer optimizer(executor, parameters, copse::Sgd{rate});
  const auto sizes_of = [](const auto& batch) { return std::vector<Index>(batch.size(), 1); };
#include "training/several_machines_1.cpp"
  check_that_it_learned();
}
#endif

TEST_CASE_FIXTURE(Training, "recording in parallel") {
  copse::Optimizer optimizer(executor, parameters, copse::Sgd{0.3F});
  const std::vector<Index>& batch = samples;
#include "threads/recording_in_parallel_1.cpp"
  check_that_it_learned();
  CHECK(values.size() == 8);
  CHECK(mean_loss == doctest::Approx(first_loss));
}

TEST_CASE_FIXTURE(Example, "bfloat16") {
  const Parity model;
#include "precision/bfloat16_1.cpp"
#include "precision/tensors_and_checkpoints_of_two_bytes_1.cpp"
  finish();
  CHECK(has(executor.profile().product_kernel, "bfloat16"));
  CHECK(has(copse::read_file("model.safetensors"), "BF16"));
}

TEST_CASE("a GPU is used, or its absence is named") {
  try {
#include "cuda/cuda_1.cpp"
    CHECK(copse::Graph(executor).full({1}, 2).item() == 2);
  } catch (const copse::Error& error) {
    CHECK(has(error.what(), "CUDA"));
  }
}

}  // namespace docs
