#include "nn/kfac/weights.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "nn/gates.h"
#include "nn/parallel/transport.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"

namespace copse::detail::kfac {
namespace {

void assign_owners(Weights& weights, KfacOptions::Owners strategy, int ranks) {
  using Owners = KfacOptions::Owners;
  const auto layer_of = [](const Weight& weight) {
    return weight.name().substr(0, weight.name().rfind('.'));
  };
  std::map<std::string, std::string> kinds;  // Of each layer: the ends of its matrices' names.
  for (const Weight& weight : weights) {
    if (!weight.is_matrix() || strategy != Owners::each) continue;
    kinds[layer_of(weight)] += weight.name().substr(layer_of(weight).size());
  }
  std::map<std::string, int> owners, turns;
  for (Weight& weight : weights) {
    if (!weight.is_matrix() || strategy == Owners::root) continue;
    const auto [owner, is_new] = owners.try_emplace(layer_of(weight));
    if (is_new) owner->second = turns[kinds[owner->first]]++ % ranks;
    weight.owner = owner->second;
  }
}

/// How a parameter was used.
struct Tally {
  static constexpr Index kNoBias = -1;

  std::array<Index, 3> uses{};  ///< By kind.
  Index bias = kNoBias;         ///< The position of the one that all its products added.
  Index ways_otherwise = 0;

  Index& of(UseKind kind) { return uses[static_cast<std::size_t>(kind)]; }
  Index total() const { return std::accumulate(uses.begin(), uses.end(), Index{0}); }

  void add(Tally other) {
    if (other.of(UseKind::product) > 0) {
      bias = of(UseKind::product) == 0 || bias == other.bias ? other.bias : kNoBias;
    }
    std::ranges::transform(uses, other.uses, uses.begin(), std::plus());
    ways_otherwise += other.ways_otherwise;
  }
};

Index position_of(const ParameterState* parameter, const Weights& weights) {
  if (parameter == nullptr) return Tally::kNoBias;
  const auto found = std::ranges::lower_bound(weights, parameter->name, {}, &Weight::name);
  return found != weights.end() && found->parameter.get() == parameter ? found - weights.begin()
                                                                       : Tally::kNoBias;
}

/// For a bias, `uses` counts the products that added it. It can join a weight's block only if all
/// of those are that weight's.
std::vector<Tally> count_own_uses(const Weights& weights) {
  std::vector<Tally> tallies(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    tallies[i].ways_otherwise += weights[i].log->used_otherwise ? 1 : 0;
    for (const Uses& uses : weights[i].log->uses) {
      Tally tally{.bias = position_of(uses.bias, weights)};
      tally.of(uses.kind) = std::ssize(uses.samples);
      tallies[i].add(tally);
      if (tally.bias != Tally::kNoBias) tallies[tally.bias].add({tally.uses});
    }
  }
  return tallies;
}

void check_samples(const Weights& weights, Index samples, const KfacOptions& options,
                   const Communicator& ranks) {
  struct Claim {
    Index samples, known_samples;
  };
  // A pass that does not tell its samples apart is right only if it has just one.
  Claim own{samples, 0};
  for (const Weight& weight : weights) {
    own.known_samples =
        std::max<Index>(own.known_samples, weight.log->has_samples ? samples : weight.log->passes);
  }
  Index known = 0;
  const auto claims = transport_of(ranks).gather<Claim>({&own, 1});
  for (const std::vector<Claim>& claim : claims) {
    if (claim[0].samples != claims[0][0].samples) {
      fail("kfac", "one rank gives {} samples and another {}; give the size of the whole batch",
           claims[0][0].samples, claim[0].samples);
    }
    known += claim[0].known_samples;
  }
  if (options.estimator == KfacOptions::Estimator::reduce && known > 0 && known < samples) {
    fail("kfac", "the estimator 'reduce' needs Graph::begin_sample to number the samples");
  }
}

}  // namespace

Weights choose_weights(const ParameterSet& parameters, const KfacOptions& options, int ranks) {
  for (const std::string& name : options.excluded) parameters[name];
  for (const auto& [name, gates] : options.gates) {
    const Shape shape = parameters[name].shape();
    if (shape.rank() != 2 || gates < 1 || shape[0] % gates != 0) {
      fail("kfac", "'{}' {} is not a matrix with {} equal runs of rows", name, shape, gates);
    }
  }
  Weights weights;
  for (const Parameter& parameter : parameters) {
    const int rank = parameter.shape().rank();
    const bool eligible = rank == 2 || (rank == 1 && options.biases);
    if (!eligible || parameter.shape().size() == 0 || options.excluded.contains(parameter.name())) {
      continue;
    }
    Weight weight{state_of(parameter),
                  options.per_gate ? Gates::of(*state_of(parameter)).count : 1};
    if (options.gates.contains(weight.name())) weight.gates = options.gates.at(weight.name());
    weights.push_back(std::move(weight));
  }
  assign_owners(weights, options.owners, ranks);
  std::ranges::sort(weights, {}, &Weight::name);
  return weights;
}

std::vector<std::size_t> count_uses(Weights& weights, Index samples, const KfacOptions& options,
                                    const Communicator& ranks) {
  check_samples(weights, samples, options, ranks);
  std::vector<Tally> tallies(weights.size());
  for (const std::vector<Tally>& of_rank :
       transport_of(ranks).gather<Tally>(count_own_uses(weights))) {
    if (of_rank.size() != weights.size()) fail("kfac", "the ranks have different parameters");
    for (std::size_t i = 0; i < weights.size(); ++i) tallies[i].add(of_rank[i]);
  }
  const auto own_bias = [&](Tally& tally) -> ParameterState* {
    if (tally.bias == Tally::kNoBias) return nullptr;
    ParameterState* bias = weights[tally.bias].parameter.get();
    const bool taken = std::ranges::any_of(
        weights, [&](const Weight& other) { return other.block && other.block->bias() == bias; });
    const Tally& added = tallies[tally.bias];
    return !taken && added.total() == tally.total() && added.ways_otherwise == 0 ? bias : nullptr;
  };

  std::vector<std::size_t> used;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    Weight& weight = weights[i];
    Tally& tally = tallies[i];
    if (!weight.is_matrix() || tally.total() + tally.ways_otherwise == 0) continue;
    if (!weight.block && tally.total() > 0) {
      // Any product comes before lookups, since it makes the gradient dense.
      const auto kind = std::ranges::find_if(tally.uses, [](Index count) { return count > 0; });
      weight.make_block(static_cast<UseKind>(kind - tally.uses.begin()), own_bias(tally), options);
    }
    const Index uses = weight.block ? tally.of(weight.block->kind()) : 0;
    weight.partial = tally.ways_otherwise > 0 || uses < tally.total();
    if (uses == 0) continue;
    weight.uses = uses;
    weight.samples = samples;
    used.push_back(i);
  }
  return used;
}

double predictions_per_sample(const Weights& weights) {
  double least = KfacOptions::kOff;
  for (const Weight& weight : weights) {
    if (weight.block) {
      least =
          std::min(least, static_cast<double>(weight.uses) / static_cast<double>(weight.samples));
    }
  }
  return std::max(least, 1.0);
}

}  // namespace copse::detail::kfac
