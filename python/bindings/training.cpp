#include "python/bindings/arrays.h"
#include "python/bindings/threads.h"

namespace copse::python {
namespace {

using Arrays = const std::map<std::string, ArrayLike>&;

/// A member function, under the lock. Its arguments are copied first, so none is Python's.
template <class Class, class Result, class... Arguments>
auto writing(Result (Class::*method)(Arguments...)) {
  return [method](Class& self, Arguments... given) {
    return locked(Access::write, [&, ... copies = given] { return (self.*method)(copies...); });
  };
}

template <class Class>
auto getting(TensorMap (Class::*method)() const) {
  return [method](const Class& self) {
    return to_arrays(locked(Access::write, [&] { return (self.*method)(); }));
  };
}

template <class Class>
auto loading(void (Class::*method)(const TensorMap&)) {
  return [method](Class& self, Arrays arrays) { writing(method)(self, to_tensors(arrays)); };
}

/// A float as the short decimal that it was written as, for a signature.
double as_written(float number) {
  return nb::cast<double>(nb::float_(nb::str("{:.6g}").format(number)));
}

void bind_optimizer(nb::module_& module) {
  nb::class_<Sgd>(module, "Sgd", "Stochastic gradient descent, as a method for `Optimizer`.")
      .def(nb::init<float, float>(), "learning_rate"_a = as_written(Sgd().learning_rate),
           "momentum"_a = 0.0);
  nb::class_<Adagrad>(module, "Adagrad", "Adagrad, as a method for `Optimizer`.")
      .def(nb::init<float, float>(), "learning_rate"_a = as_written(Adagrad().learning_rate),
           "epsilon"_a = as_written(Adagrad().epsilon));
  const Adam adam;
  nb::class_<Adam>(module, "Adam",
                   "Adam, or AdamW if there is a weight decay, as a method for `Optimizer`.")
      .def(nb::init<float, float, float, float, float>(),
           "learning_rate"_a = as_written(adam.learning_rate), "beta1"_a = as_written(adam.beta1),
           "beta2"_a = as_written(adam.beta2), "epsilon"_a = as_written(adam.epsilon),
           "weight_decay"_a = 0.0);

  nb::class_<Optimizer>(module, "Optimizer",
                        "Updates the parameters that a set holds when it is made. What has no "
                        "gradient is left alone.")
      .def(
          "__init__",
          [](Optimizer* self, Executor& executor, const ParameterSet& parameters,
             const std::variant<Sgd, Adagrad, Adam>& method, std::optional<float> clip_norm,
             float l2) {
            const GradientOptions options{clip_norm.value_or(GradientOptions().clip_norm), l2};
            std::visit(
                [&](const auto& each) {
                  new (self) Optimizer(executor, parameters, each, options);
                },
                method);
          },
          "executor"_a, "parameters"_a, "method"_a, nb::kw_only(), "clip_norm"_a = nb::none(),
          "l2"_a = 0.0)
      .def("step", writing(&Optimizer::step), "Applies the gradients, and empties them.")
      .def("gradient_norm", writing(&Optimizer::gradient_norm),
           "That of the last step's gradients, before clipping.")
      .def("set_learning_rate", writing(&Optimizer::set_learning_rate), "rate"_a,
           "For the parameters that have no rate of their own.")
      .def("set_group_rate", writing(&Optimizer::set_group_rate), "group"_a, "rate"_a,
           "Gives some parameters a rate of their own.")
      .def("set_rate_factor", writing(&Optimizer::set_rate_factor), "factor"_a,
           "Multiplies every rate, until it is set again.")
      .def("exclude_from_decay", writing(&Optimizer::exclude_from_decay), "parameter"_a,
           "Spares a parameter both `l2` and weight decay.")
      .def("state", getting(&Optimizer::state), "The moments and the counts of steps, by name.")
      .def("load", loading(&Optimizer::load), "tensors"_a, "Restores what `state` gave.");
}

/// Ending a `Kfac` writes to its parameters, so that takes the lock too.
void end_kfac(Kfac* kfac) {
  // Otherwise a signal's handler has interrupted an evaluation that may use it, so it has to stay.
  if (ParameterLock::is_held()) return;
  const ParameterLock lock(Access::write);
  delete kfac;
}

void bind_kfac_options(nb::module_& module) {
  using O = KfacOptions;
  nb::class_<O> options(module, "KfacOptions",
                        "The settings of a `Kfac`, as in C++. Change them by assigning.");
  nb::class_<O::Damping>(
      options, "Damping",
      "What is added to a factor's diagonal. It falls from `first` towards `last`.")
      .def(nb::init<double, double>(), "first"_a, "last"_a)
      .def_rw("first", &O::Damping::first)
      .def_rw("last", &O::Damping::last);
  nb::enum_<O::Loss>(options, "Loss", "Over the samples of a batch.")
      .value("mean", O::Loss::mean)
      .value("sum", O::Loss::sum);
  nb::enum_<O::Estimator>(options, "Estimator", "Whether the uses of a sample are pooled.")
      .value("expand", O::Estimator::expand)
      .value("reduce", O::Estimator::reduce);
  nb::enum_<O::Inversion>(options, "Inversion", "How factors are inverted.")
      .value("cholesky", O::Inversion::cholesky)
      .value("eigen", O::Inversion::eigen);
  options.def(nb::init<>())
      .def_rw("loss", &O::loss)
      .def_rw("estimator", &O::estimator)
      .def_rw("decay", &O::decay)
      .def_rw("biases", &O::biases)
      .def_rw("per_gate", &O::per_gate)
      .def_rw("gates", &O::gates)
      .def_rw("excluded", &O::excluded)
      .def_rw("largest_order", &O::largest_order)
      .def_rw("input_damping", &O::input_damping)
      .def_rw("error_damping", &O::error_damping)
      .def_rw("table_damping", &O::table_damping)
      .def_rw("damping_steps", &O::damping_steps)
      .def_rw("use_pi", &O::use_pi)
      .def_rw("inversion", &O::inversion)
      .def_rw("first_interval", &O::first_interval)
      .def_rw("last_interval", &O::last_interval)
      .def_rw("interval_steps", &O::interval_steps)
      .def_rw("compute_interval", &O::compute_interval)
      .def_rw("delay", &O::delay)
      .def_rw("learning_rate_factor", &O::learning_rate_factor)
      .def_rw("kl_clip", &O::kl_clip)
      .def_rw("step_clip", &O::step_clip);
}

void bind_kfac(nb::module_& module) {
  bind_kfac_options(module);
  nb::class_<KfacBlock>(module, "KfacBlock", "A weight that is being preconditioned.")
      .def_ro("weight", &KfacBlock::weight)
      .def_ro("bias", &KfacBlock::bias)
      .def_ro("uses", &KfacBlock::uses)
      .def_ro("partial", &KfacBlock::partial)
      .def_ro("bytes", &KfacBlock::bytes);
  nb::class_<Kfac> kfac(
      module, "Kfac",
      "Preconditions gradients by Kronecker-factored approximate curvature, for any optimizer.");
  kfac.attr("LEARNING_RATE") = as_written(Kfac::kLearningRate);
  kfac.def(nb::new_([](Executor& executor, const ParameterSet& parameters,
                       const std::optional<KfacOptions>& options) {
             const ParameterLock lock(Access::write);
             return std::shared_ptr<Kfac>(
                 new Kfac(executor, parameters, options.value_or(KfacOptions())), end_kfac);
           }),
           "executor"_a, "parameters"_a, "options"_a = nb::none())
      .def("precondition", writing(&Kfac::precondition), "samples"_a, "learning_rate"_a,
           "Replaces the gradients. Call it between `backward` and the optimizer's step.")
      .def(
          "blocks",
          [](const Kfac& self) { return locked(Access::write, [&] { return self.blocks(); }); },
          "The weights that it has seen.")
      .def("state", getting(&Kfac::state), "All that it needs to go on.")
      .def("load", loading(&Kfac::load), "tensors"_a, "Restores what `state` gave.")
      .def("inverses", getting(&Kfac::inverses), "Just the inverses in use.")
      .def("load_inverses", loading(&Kfac::load_inverses), "tensors"_a, "Takes those of another.");
}

void bind_schedules(nb::module_& module) {
  module.def("_shuffled_order", training::shuffled_order, "count"_a, "seed"_a, "epoch"_a,
             "The numbers below `count`, in the order that C++ gives them.");
  module.def("_warm_up", training::warm_up, "step"_a, "steps"_a,
             "Rises evenly to 1 over the first `steps`.");
  module.def("_step_decay", training::step_decay, "step"_a, "interval"_a, "factor"_a = 0.1,
             "Is multiplied by `factor` after each interval.");
  module.def("_cosine_decay", training::cosine_decay, "step"_a, "steps"_a, "last"_a = 0.0,
             "Falls from 1 to `last` along half a cosine.");
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_optimizer(module);
  bind_kfac(module);
  bind_schedules(module);
}

}  // namespace copse::python
