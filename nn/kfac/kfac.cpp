#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include <copse/kfac.h>

#include "nn/gradient_history.h"
#include "nn/kfac/progress.h"
#include "nn/kfac/schedule.h"
#include "nn/parallel/transport.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"
#include "scheduler/executor_state.h"

namespace copse {

using namespace detail;
using namespace detail::kfac;

namespace {

/// The factor that brings `size` down to at most `limit`.
double shrinking(double size, double limit) { return size > limit ? limit / size : 1; }

}  // namespace

class Kfac::State {
 public:
  State(Executor& executor, const ParameterSet& parameters, const KfacOptions& options,
        const Communicator& ranks)
      : executor_(state_of(executor)), options_(options), ranks_(ranks) {
    check_ranges(options);
    weights_ = choose_weights(parameters, options, ranks.size());
    begin_step();
  }

  void precondition(Index samples, float learning_rate) {
    if (samples < 1) fail("kfac", "a batch cannot have {} samples", samples);
    if (!(learning_rate >= 0)) fail("kfac", "{} is not a learning rate", learning_rate);
    check_gradients();
    const Instant begin = Instant::clock::now();
    if (refreshes_) refresh(samples);
    const std::vector<std::string> failed = take_due_inverses();
    replace_gradients(learning_rate);
    ++progress_.step;
    begin_step();
    executor_->count_update(begin, Instant::clock::now(), 0);
    if (failed.empty()) return;
    fail(
        "kfac",
        "a factor of '{}' cannot be inverted, so its inverses stay as they were; raise the damping",
        fmt::to_string(fmt::join(failed, "', '")));
  }

  std::vector<KfacBlock> blocks() const {
    std::vector<KfacBlock> listing;
    for (const Weight& weight : weights_) {
      if (!weight.block && !weight.partial) continue;
      KfacBlock& block = listing.emplace_back(KfacBlock{.weight = weight.name(),
                                                        .uses = weight.uses,
                                                        .partial = weight.partial,
                                                        .owner = weight.owner});
      if (!weight.block) continue;
      if (const ParameterState* bias = weight.block->bias()) block.bias = bias->name;
      weight.block->list_in(block);
    }
    return listing;
  }

  TensorMap tensors() { return progress_.tensors(ranks_); }
  TensorMap inverses() const { return progress_.inverses(); }
  void load(const TensorMap& tensors) {
    progress_.load(tensors, options_, ranks_.rank());
    begin_step();
  }
  void load_inverses(const TensorMap& tensors) {
    progress_.load_inverses(tensors, options_);
    set_refreshes(false);
  }

 private:
  void check_gradients() const {
    for (const Weight& weight : weights_) {
      ParameterState& parameter = *weight.parameter;
      const GradientHistory& history = GradientHistory::of(parameter);
      if (history.preconditioned) {
        fail("kfac", "the gradient of '{}' is already preconditioned; step or zero it first",
             weight.name());
      }
      if (parameter.gradient.exists() && history.ranks_summed != ranks_.size()) {
        fail("kfac", "it was made for {} ranks, but the gradient of '{}' is summed over {}",
             ranks_.size(), weight.name(), history.ranks_summed);
      }
    }
  }

  void begin_step() {
    const auto has_inverses = [](const Weight& w) {
      return w.block && w.block->preconditioner() != nullptr;
    };
    const bool begun = !progress_.pending.empty() || std::ranges::any_of(weights_, has_inverses);
    set_refreshes(refreshes_at(options_, progress_.step, begun));
  }

  /// Starts to log the uses of all weights if this step will need them, and otherwise stops.
  void set_refreshes(bool refreshes) {
    refreshes_ = refreshes;
    for (Weight& weight : weights_) {
      weight.log = refreshes_ ? std::make_shared<UseLog>(weight.parameter) : nullptr;
    }
  }

  void refresh(Index samples) {
    const std::vector<std::size_t> used = count_uses(weights_, samples, options_, ranks_);
    const ForEach for_each = [&cpu = executor_->cpu()](std::size_t count, const auto& body) {
      cpu.for_each(count, 2, body);
    };
    for (const std::size_t i : used) {
      weights_[i].block->measure(*weights_[i].log, options_.estimator, for_each);
    }
    if (ranks_.size() > 1) send_statistics_to_owners(used);

    std::vector<std::size_t> observed;
    for (const std::size_t i : used) {
      Weight& weight = weights_[i];
      if (weight.owner != ranks_.rank()) continue;
      if (weight.block->observe(weight.uses, samples, options_)) {
        observed.push_back(i);
      } else {
        executor_->logger().log(LogLevel::warning,
                                "kfac: left out statistics of '{}' that are not finite",
                                weight.name());
      }
    }
    // Inverses loaded from a run with a longer delay could be due after these newer ones.
    std::erase_if(progress_.pending, [&](const Inversion& older) {
      return older.due() >= progress_.step + options_.delay;
    });
    progress_.pending.emplace_back(progress_.step, weights_, observed, options_, for_each);
  }

  void send_statistics_to_owners(std::span<const std::size_t> used) {
    std::vector<Doubles> parts(ranks_.size());
    for (const std::size_t i : used) {
      weights_[i].block->append(&Factor::statistic, parts[weights_[i].owner]);
    }
    const Doubles sums = transport_of(ranks_).sum_for_each(parts);
    std::span<const double> unread = sums;
    for (const std::size_t i : used) {
      if (weights_[i].owner != ranks_.rank()) continue;
      for (Factor& factor : weights_[i].block->factors()) {
        factor.statistic = take_front(unread, factor.statistic_size());
      }
    }
  }

  /// Returns the names of the weights whose inversion failed.
  std::vector<std::string> take_due_inverses() {
    std::vector<std::string> failed;
    for (auto& pending = progress_.pending;
         !pending.empty() && pending.front().due() <= progress_.step; pending.pop_front()) {
      for (const auto& [i, flat] : pending.front().results(ranks_)) {
        if (flat.empty()) {
          failed.push_back(weights_[i].name());
        } else {
          weights_[i].block->read_inverses(flat, 0);
        }
      }
    }
    return failed;
  }

  void replace_gradients(double rate) {
    const std::vector<Preconditioner*> active = compute_results();
    const bool clips = std::min(options_.kl_clip, options_.step_clip) < KfacOptions::kOff;
    std::vector<Preconditioner::Sums> sums(active.size());
    if (clips) std::ranges::transform(active, sums.begin(), &Preconditioner::sums);

    double scale = options_.learning_rate_factor, with_gradient = 0;
    for (const Preconditioner::Sums& of_block : sums) with_gradient += of_block.with_gradient;
    scale *= std::sqrt(shrinking(rate * rate * scale * scale * with_gradient,
                                 options_.kl_clip * predictions_per_sample(weights_)));
    const auto clipped = [&](double squares) {
      return scale * shrinking(rate * scale * std::sqrt(squares), options_.step_clip);
    };
    for (std::size_t i = 0; i < active.size(); ++i) {
      active[i]->store(clipped(sums[i].weight_squares), clipped(sums[i].bias_squares));
    }
  }

  /// Returns the preconditioners of the weights that have both a gradient and inverses.
  std::vector<Preconditioner*> compute_results() {
    const bool shares = options_.share_preconditioning && ranks_.size() > 1;
    std::vector<Preconditioner*> active;
    std::vector<std::pair<int, std::span<float>>> results;
    std::vector<float> own;
    for (const Weight& weight : weights_) {
      Preconditioner* preconditioner = weight.block ? weight.block->preconditioner() : nullptr;
      if (preconditioner == nullptr || !weight.parameter->gradient.exists()) continue;
      active.push_back(preconditioner);
      GradientHistory::of(*weight.parameter).preconditioned = true;
      const std::span<float> result =
          results.emplace_back(weight.owner, preconditioner->prepare()).second;
      if (shares && weight.owner != ranks_.rank()) continue;
      preconditioner->compute(executor_->cpu());
      if (shares) own.insert(own.end(), result.begin(), result.end());
    }
    if (!shares) return active;

    const auto by_rank = transport_of(ranks_).gather<float>(own);
    std::vector<std::span<const float>> unread(by_rank.begin(), by_rank.end());
    for (const auto& [owner, result] : results) {
      if (unread[owner].size() < result.size()) fail("kfac", "the ranks have different gradients");
      std::ranges::copy(unread[owner].first(result.size()), result.begin());
      unread[owner] = unread[owner].subspan(result.size());
    }
    return active;
  }

  std::shared_ptr<ExecutorState> executor_;
  KfacOptions options_;
  Communicator ranks_;
  Progress progress_;
  Weights& weights_ = progress_.weights;
  bool refreshes_ = false;  // At this step.
};

Kfac::Kfac(Executor& executor, const ParameterSet& parameters, const KfacOptions& options,
           const Communicator& ranks)
    : state_(std::make_unique<State>(executor, parameters, options, ranks)) {}

Kfac::Kfac(Kfac&&) noexcept = default;
Kfac& Kfac::operator=(Kfac&&) noexcept = default;
Kfac::~Kfac() = default;

void Kfac::precondition(Index samples, float learning_rate) {
  state_->precondition(samples, learning_rate);
}

std::vector<KfacBlock> Kfac::blocks() const { return state_->blocks(); }

TensorMap Kfac::state() const { return state_->tensors(); }

void Kfac::load(const TensorMap& tensors) { state_->load(tensors); }

TensorMap Kfac::inverses() const { return state_->inverses(); }

void Kfac::load_inverses(const TensorMap& tensors) { state_->load_inverses(tensors); }

}  // namespace copse
