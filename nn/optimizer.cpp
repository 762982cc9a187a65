#include <algorithm>
#include <cmath>
#include <numeric>

#include <copse/optimizer.h>

#include "nn/named_tensors.h"
#include "runtime/fail.h"
#include "scheduler/executor_state.h"

namespace copse {

using namespace detail;

namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Returns `value` if it is at least 0 and below `limit`.
float checked(const char* setting, float value, float limit = kInfinity) {
  if (!(value >= 0 && value < limit)) {
    fail("optimizer", "{} is {}, but must be at least 0 and below {}", setting, value, limit);
  }
  return value;
}

float positive(const char* setting, float value) {
  if (!(value > 0)) fail("optimizer", "{} is {}, but must be positive", setting, value);
  return value;
}

std::vector<std::string> moment_names(UpdateRule::Kind kind) {
  switch (kind) {
    case UpdateRule::Kind::sgd:
      break;
    case UpdateRule::Kind::momentum:
      return {"velocity"};
    case UpdateRule::Kind::adagrad:
      return {"squares"};
    case UpdateRule::Kind::adam:
      return {"mean", "squares"};
  }
  return {};
}

}  // namespace

class Optimizer::State {
 public:
  State(Executor& executor, const ParameterSet& parameters, const UpdateRule& rule,
        const GradientOptions& options, float weight_decay = 0)
      : executor_(executor.state()),
        rule_(rule),
        clip_norm_(positive("clip_norm", options.clip_norm)),
        weight_decay_(checked("weight_decay", weight_decay)) {
    set_learning_rate(rule.learning_rate);
    rule_.l2 = checked("l2", options.l2);
    for (const Parameter& parameter : parameters) {
      Entry& entry = entries_.emplace_back(Entry{parameter});
      const auto add_tensor = [&](const std::string& name, const Shape& shape) {
        return tensors_.try_emplace(parameter.name() + "." + name, shape).first->second.values();
      };
      auto* moment = entry.moments.begin();
      for (const std::string& name : moment_names(rule.kind)) {
        *moment++ = add_tensor(name, parameter.shape()).data();
      }
      if (rule.kind == UpdateRule::Kind::adam) entry.steps = add_tensor("steps", {}).data();
    }
  }

  double step() {
    const Instant begin = Instant::clock::now();
    active_.clear();
    updates_.clear();
    for (Entry& entry : entries_) {
      if (entry.parameter.state()->gradient.empty()) continue;
      active_.push_back(&entry);
      updates_.push_back({entry.parameter.state().get(), rule_, entry.moments});
    }
    const double norm = finite_norm();
    for (std::size_t i = 0; i < updates_.size(); ++i) {
      advance(*active_[i], norm, updates_[i].rule);
    }
    executor_->device().update(updates_);

    executor_->count_update(begin, Instant::clock::now());
    return norm;
  }

  void set_learning_rate(float rate) { rule_.learning_rate = checked("learning_rate", rate); }

  void exclude_from_decay(const Parameter& parameter) {
    const auto found = std::ranges::find(entries_, parameter.state(),
                                         [](const Entry& e) { return e.parameter.state(); });
    if (found == entries_.end()) fail("optimizer", "it has no parameter '{}'", parameter.name());
    found->decays = false;
  }

  const TensorMap& tensors() const { return tensors_; }

  void load(const TensorMap& tensors) {
    std::map<std::string, Shape> expected;
    for (const auto& [name, tensor] : tensors_) expected[name] = tensor.shape();
    check_names_and_shapes(tensors, expected, "optimizer");
    for (auto& [name, tensor] : tensors_) {
      std::ranges::copy(tensors.at(name).values(), tensor.values().begin());
    }
  }

 private:
  struct Entry {
    Parameter parameter;
    bool decays = true;
    // In `tensors_`.
    std::array<float*, 2> moments{};
    float* steps = nullptr;
  };

  double finite_norm() {
    norms_.resize(updates_.size());
    executor_->device().squared_norms(updates_, norms_);
    const auto bad = std::ranges::find_if(norms_, [](double x) { return !std::isfinite(x); });
    if (bad != norms_.end()) {
      for (Entry* entry : active_) entry->parameter.zero_gradient();
      fail("step", "the gradient of '{}' is not finite, so nothing was updated",
           active_[bad - norms_.begin()]->parameter.name());
    }
    return std::sqrt(std::accumulate(norms_.begin(), norms_.end(), 0.0));
  }

  /// Counts a parameter's step, and fits the rule to it.
  void advance(const Entry& entry, double norm, UpdateRule& rule) const {
    if (norm > clip_norm_) rule.gradient_scale = static_cast<float>(clip_norm_ / norm);
    rule.l2 = entry.decays ? rule.l2 : 0;
    rule.shrink = entry.decays ? 1 - rule.learning_rate * weight_decay_ : 1;
    if (entry.steps == nullptr) return;
    const double steps = ++*entry.steps;
    rule.first_correction = static_cast<float>(1 / (1 - std::pow(rule.beta1, steps)));
    rule.second_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(rule.beta2, steps)));
  }

  std::shared_ptr<ExecutorState> executor_;
  UpdateRule rule_;
  float clip_norm_;
  float weight_decay_;
  TensorMap tensors_;
  std::vector<Entry> entries_;

  // Per parameter that has a gradient in this step.
  std::vector<Entry*> active_;
  std::vector<ParameterUpdate> updates_;
  std::vector<double> norms_;
};

Optimizer::Optimizer(Executor& executor, const ParameterSet& parameters, const Sgd& method,
                     const GradientOptions& options) {
  const UpdateRule rule{
      .kind = method.momentum > 0 ? UpdateRule::Kind::momentum : UpdateRule::Kind::sgd,
      .learning_rate = method.learning_rate,
      .beta1 = checked("momentum", method.momentum, 1)};
  state_ = std::make_unique<State>(executor, parameters, rule, options);
}

Optimizer::Optimizer(Executor& executor, const ParameterSet& parameters, const Adagrad& method,
                     const GradientOptions& options) {
  const UpdateRule rule{.kind = UpdateRule::Kind::adagrad,
                        .learning_rate = method.learning_rate,
                        .epsilon = positive("epsilon", method.epsilon)};
  state_ = std::make_unique<State>(executor, parameters, rule, options);
}

Optimizer::Optimizer(Executor& executor, const ParameterSet& parameters, const Adam& method,
                     const GradientOptions& options) {
  const UpdateRule rule{.kind = UpdateRule::Kind::adam,
                        .learning_rate = method.learning_rate,
                        .epsilon = positive("epsilon", method.epsilon),
                        .beta1 = checked("beta1", method.beta1, 1),
                        .beta2 = checked("beta2", method.beta2, 1)};
  state_ = std::make_unique<State>(executor, parameters, rule, options, method.weight_decay);
}

Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

double Optimizer::step() { return state_->step(); }

void Optimizer::set_learning_rate(float rate) { state_->set_learning_rate(rate); }

void Optimizer::exclude_from_decay(const Parameter& parameter) {
  state_->exclude_from_decay(parameter);
}

TensorMap Optimizer::state() const { return state_->tensors(); }

void Optimizer::load(const TensorMap& tensors) { state_->load(tensors); }

}  // namespace copse
