#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include <copse/optimizer.h>

#include "nn/named_tensors.h"
#include "runtime/support/access.h"
#include "runtime/support/fail.h"
#include "runtime/support/flat_map.h"
#include "scheduler/executor_state.h"

namespace copse {

using namespace detail;

namespace {

constexpr float kNoLimit = std::numeric_limits<float>::infinity();

/// Returns `value` if it is at least 0 and below `limit`.
float checked(const char* setting, float value, float limit = kNoLimit) {
  if (!(value >= 0 && value < limit)) {
    fail("optimizer", "{} is {}, but must be at least 0 and below {}", setting, value, limit);
  }
  return value;
}

float positive(const char* setting, float value) {
  if (!(value > 0)) fail("optimizer", "{} is {}, but must be positive", setting, value);
  return value;
}

/// A float32 for as long as that is exact, and then an int64.
Tensor steps_tensor(Index steps) {
  constexpr Index kMostExact = Index{1} << std::numeric_limits<float>::digits;
  return Tensor({}, std::vector{steps}).to(steps <= kMostExact ? DType::float32 : DType::int64);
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
      : executor_(state_of(executor)),
        updater_(executor_->device().make_updater()),
        rule_(rule),
        clip_norm_(positive("clip_norm", options.clip_norm)),
        weight_decay_(checked("weight_decay", weight_decay)),
        moment_names_(moment_names(rule.kind)) {
    set_learning_rate(rule.learning_rate);
    rule_.l2 = checked("l2", options.l2);
    for (const Parameter& parameter : parameters) {
      positions_[state_of(parameter).get()] = entries_.size();
      Entry& entry = entries_.emplace_back(Entry{parameter});
      for (std::size_t i = 0; i < moment_names_.size(); ++i) {
        entry.moments[i] = updater_->add_moment(parameter.shape().size());
      }
    }
  }

  void step() {
    const Instant begin = Instant::clock::now();
    gradient_norm();  // On a GPU, this is where a fault of the last step is reported.
    active_.clear();
    updates_.clear();
    std::size_t elements = 0;
    for (Entry& entry : entries_) {
      if (!state_of(entry.parameter)->gradient.exists()) continue;
      state_of(entry.parameter)->observers.notify(&BackwardObserver::on_gradient_reset);
      elements += state_of(entry.parameter)->gradient.size();
      active_.push_back(&entry);
      updates_.push_back({state_of(entry.parameter), next_rule(entry), entry.moments});
    }
    updater_->step(updates_, clip_norm_);
    unsettled_ = true;
    if (executor_->options().device == DeviceKind::cpu) gradient_norm();
    executor_->count_update(begin, Instant::clock::now(), elements);
  }

  double gradient_norm() {
    settle();
    if (const Entry* culprit = std::exchange(not_finite_, nullptr)) {
      fail("step", "the gradient of '{}' is not finite, so nothing was updated",
           culprit->parameter.name());
    }
    return norm_;
  }

  void set_learning_rate(float rate) { rule_.learning_rate = checked("learning_rate", rate); }

  void set_group_rate(const ParameterSet& group, float rate) {
    checked("learning_rate", rate);
    std::vector<Entry*> members;
    for (const Parameter& parameter : group) members.push_back(&entry_of(parameter));
    for (Entry* member : members) member->own_rate = rate;
  }

  void set_rate_factor(double factor) {
    rate_factor_ = checked("the rate factor", static_cast<float>(factor));
  }

  void exclude_from_decay(const Parameter& parameter) { entry_of(parameter).decays = false; }

  TensorMap tensors() {
    settle();
    TensorMap tensors;
    for_tensors([&](const std::string& name, Entry& entry, MomentId moment) {
      if (moment == kNone) {
        tensors[name] = steps_tensor(entry.steps);
      } else {
        updater_->read_moment(moment, (tensors[name] = Tensor(entry.parameter.shape())).values());
      }
    });
    return tensors;
  }

  void load(const TensorMap& tensors) {
    TensorTypes expected;
    for_tensors([&](const std::string& name, Entry& entry, MomentId moment) {
      const auto found = tensors.find(name);
      const bool whole = found != tensors.end() && found->second.dtype() == DType::int64;
      expected[name] = moment == kNone ? TensorType{{}, whole ? DType::int64 : DType::float32}
                                       : TensorType{entry.parameter.shape()};
    });
    check_names_and_types(tensors, expected, "optimizer");
    for_tensors([&](const std::string& name, Entry& /*entry*/, MomentId moment) {
      if (moment == kNone && tensors.at(name).item<Index>() < 0) {
        fail("optimizer", "'{}' is {}, expected a count", name, tensors.at(name)[0]);
      }
    });
    settle();
    for_tensors([&](const std::string& name, Entry& entry, MomentId moment) {
      if (moment != kNone) return updater_->write_moment(moment, tensors.at(name).values());
      entry.steps = tensors.at(name).item<Index>();
    });
  }

 private:
  struct Entry {
    Parameter parameter;
    bool decays = true;
    std::optional<float> own_rate;
    std::array<MomentId, 2> moments{kNone, kNone};
    Index steps = 0;
  };

  Entry& entry_of(const Parameter& parameter) {
    const auto found = positions_.find(state_of(parameter).get());
    if (found == positions_.end()) fail("optimizer", "it has no parameter '{}'", parameter.name());
    return entries_[found->second];
  }

  /// Calls `visit(name, entry, moment)` for each tensor of the state. A step count has no moment.
  void for_tensors(const std::function<void(const std::string&, Entry&, MomentId)>& visit) {
    for (Entry& entry : entries_) {
      const std::string prefix = entry.parameter.name() + ".";
      for (std::size_t i = 0; i < moment_names_.size(); ++i) {
        visit(prefix + moment_names_[i], entry, entry.moments[i]);
      }
      if (rule_.kind == UpdateRule::Kind::adam) visit(prefix + "steps", entry, kNone);
    }
  }

  UpdateRule next_rule(const Entry& entry) const {
    UpdateRule rule = rule_;
    rule.learning_rate = entry.own_rate.value_or(rule.learning_rate) * rate_factor_;
    rule.l2 = entry.decays ? rule.l2 : 0;
    rule.shrink = entry.decays ? 1 - rule.learning_rate * weight_decay_ : 1;
    const double steps = static_cast<double>(entry.steps) + 1;
    rule.first_correction = static_cast<float>(1 / (1 - std::pow(rule.beta1, steps)));
    rule.second_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(rule.beta2, steps)));
    return rule;
  }

  /// Waits for the last step's norms, and counts that step unless it was skipped.
  void settle() {
    if (!unsettled_) return;
    const auto squares = updater_->squared_norms();
    unsettled_ = false;
    norm_ = std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
    const auto bad = std::ranges::find_if(squares, [](double x) { return !std::isfinite(x); });
    if (bad != squares.end()) {
      not_finite_ = active_[bad - squares.begin()];
    } else {
      for (Entry* entry : active_) ++entry->steps;
    }
  }

  std::shared_ptr<ExecutorState> executor_;
  std::unique_ptr<Updater> updater_;
  UpdateRule rule_;
  float rate_factor_ = 1;
  float clip_norm_;
  float weight_decay_;
  std::vector<std::string> moment_names_;
  std::vector<Entry> entries_;
  FlatMap<const void*, std::size_t> positions_;  // Of each parameter's entry.

  // Of the last step.
  std::vector<Entry*> active_;  // Those with a gradient.
  std::vector<ParameterUpdate> updates_;
  bool unsettled_ = false;
  double norm_ = 0;
  const Entry* not_finite_ = nullptr;  // The culprit of a skipped step, until that is reported.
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

void Optimizer::step() { state_->step(); }

double Optimizer::gradient_norm() { return state_->gradient_norm(); }

void Optimizer::set_learning_rate(float rate) { state_->set_learning_rate(rate); }

void Optimizer::set_group_rate(const ParameterSet& group, float rate) {
  state_->set_group_rate(group, rate);
}

void Optimizer::set_rate_factor(double factor) { state_->set_rate_factor(factor); }

void Optimizer::exclude_from_decay(const Parameter& parameter) {
  state_->exclude_from_decay(parameter);
}

TensorMap Optimizer::state() const { return state_->tensors(); }

void Optimizer::load(const TensorMap& tensors) { state_->load(tensors); }

}  // namespace copse
