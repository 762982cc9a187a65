#include "samples/tree_lstm/cli/training_state.h"

#include <fmt/format.h>

#include <copse/kfac.h>
#include <copse/optimizer.h>

#include "samples/tree_lstm/cli/metadata.h"
#include "samples/tree_lstm/cli/pipeline.h"

namespace tree_lstm {
namespace {

std::string prefix(std::string_view group) { return fmt::format("{}{}.", kOptimizerPrefix, group); }

}  // namespace

Hyperparameters Hyperparameters::defaults(Method method) {
  Hyperparameters config{.method = method, .learning_rate = copse::Adagrad{}.learning_rate};
  if (method == Method::sgd) config.learning_rate = copse::Sgd{}.learning_rate;
  if (method == Method::adam) config.learning_rate = copse::Adam{}.learning_rate;
  if (method == Method::kfac) {
    config.learning_rate = copse::Kfac::kLearningRate;
    config.damping = static_cast<float>(copse::KfacOptions().error_damping.last);
  }
  return config;
}

Hyperparameters Hyperparameters::with_overrides(const Options& options) const {
  if (method != Method::sgd && method != Method::kfac && options.momentum.value_or(0) != 0) {
    throw UsageError("--momentum needs --optimizer sgd or kfac");
  }
  if (method != Method::kfac && options.damping) {
    throw UsageError("--damping needs --optimizer kfac");
  }
  return {.method = method,
          .learning_rate = options.learning_rate.value_or(learning_rate),
          .momentum = options.momentum.value_or(momentum),
          .damping = options.damping.value_or(damping),
          .l2 = options.l2.value_or(l2),
          .dropout = options.dropout.value_or(dropout),
          .batch = options.batch.value_or(batch),
          .seed = options.seed.value_or(seed)};
}

bool TrainingState::is_in(const copse::Checkpoint& checkpoint) {
  return checkpoint.metadata.contains("random_step");
}

TrainingState TrainingState::read_from(const copse::Checkpoint& checkpoint) {
  return {.config = {.method = metadata(checkpoint, "optimizer", kMethods),
                     .learning_rate = metadata(checkpoint, "learning_rate", kRates),
                     .momentum = metadata(checkpoint, "momentum", kFractions),
                     .damping = metadata(checkpoint, "damping", kRates),
                     .l2 = metadata(checkpoint, "l2", kRates),
                     .dropout = metadata(checkpoint, "dropout", kFractions),
                     .batch = metadata(checkpoint, "batch", kSizes),
                     .seed = metadata(checkpoint, "seed", kSeeds)},
          .epoch = metadata(checkpoint, "epoch", kCounts),
          .trees_done = metadata(checkpoint, "trees_done", kCounts),
          .loss_so_far = metadata(checkpoint, "loss_so_far", samples::Range<double>{}),
          .random_step = metadata(checkpoint, "random_step", samples::Range<std::uint32_t>{}),
          .moments = checkpoint.group(prefix("moments")),
          .curvature = checkpoint.group(prefix("kfac")),
          .best_epoch = metadata(checkpoint, "best_epoch", kCounts),
          .best_weights = checkpoint.group(prefix("best"))};
}

void TrainingState::add_to(copse::Checkpoint& checkpoint) const {
  // Floats are printed with as many digits as they need to read back unchanged.
  checkpoint.metadata.insert({{"optimizer", std::string(kMethods.name_of(config.method))},
                              {"learning_rate", fmt::to_string(config.learning_rate)},
                              {"momentum", fmt::to_string(config.momentum)},
                              {"damping", fmt::to_string(config.damping)},
                              {"l2", fmt::to_string(config.l2)},
                              {"dropout", fmt::to_string(config.dropout)},
                              {"batch", fmt::to_string(config.batch)},
                              {"seed", fmt::to_string(config.seed)},
                              {"epoch", fmt::to_string(epoch)},
                              {"trees_done", fmt::to_string(trees_done)},
                              {"loss_so_far", fmt::to_string(loss_so_far)},
                              {"random_step", fmt::to_string(random_step)},
                              {"best_epoch", fmt::to_string(best_epoch)}});
  checkpoint.add(prefix("moments"), moments);
  checkpoint.add(prefix("kfac"), curvature);
  checkpoint.add(prefix("best"), best_weights);
}

}  // namespace tree_lstm
