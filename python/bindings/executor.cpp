#include "python/bindings/threads.h"

namespace copse::python {

void bind_executor(nb::module_& module) {
  nb::enum_<DType>(module, "DType", "The type of a value's elements.")
      .value("float32", DType::float32)
      .value("float64", DType::float64)
      .value("int64", DType::int64)
      .value("boolean", DType::boolean)
      .value("float16", DType::float16)
      .value("bfloat16", DType::bfloat16);
  nb::enum_<DeviceKind>(module, "DeviceKind", "Where graphs run.")
      .value("cpu", DeviceKind::cpu)
      .value("cuda", DeviceKind::cuda);
  nb::enum_<KernelSet>(module, "KernelSet", "The CPU's kernels.")
      .value("best", KernelSet::best)
      .value("avx512", KernelSet::avx512)
      .value("avx2", KernelSet::avx2)
      .value("baseline", KernelSet::baseline)
      .value("reference", KernelSet::reference);
  nb::enum_<Precision>(module, "Precision", "That of the factors of products by a weight.")
      .value("float32", Precision::float32)
      .value("bfloat16", Precision::bfloat16);
  nb::enum_<Policy>(module, "Policy", "Which nodes run together.")
      .value("automatic", Policy::automatic)
      .value("depth", Policy::depth)
      .value("agenda", Policy::agenda)
      .value("none", Policy::none);
  nb::enum_<Profiling>(module, "Profiling", "What an executor keeps track of.")
      .value("off", Profiling::off)
      .value("counters", Profiling::counters)
      .value("trace", Profiling::trace);

  const ExecutorOptions usual;
  nb::class_<Executor>(module, "Executor",
                       "Plans and runs graphs. It holds the threads and the memory that they "
                       "reuse, so keep one for long.")
      .def(
          "__init__",
          [](Executor* self, int threads, const Choice<DeviceKind>& device,
             const Choice<KernelSet>& kernels, int cuda_ordinal, bool tf32,
             const Choice<Policy>& policy, bool fusion, bool dedup,
             std::optional<std::size_t> memory_limit, std::uint64_t seed, bool check_finite,
             const Choice<Profiling>& profiling, const Choice<Precision>& precision,
             bool reuse_plans) {
            ExecutorOptions options;
            options.threads = threads;
            options.device = chosen(device);
            options.kernels = chosen(kernels);
            options.cuda = {cuda_ordinal, tf32};
            options.policy = chosen(policy);
            options.fusion = fusion;
            options.dedup = dedup;
            options.memory_limit = memory_limit.value_or(SIZE_MAX);
            options.seed = seed;
            options.check_finite = check_finite;
            options.profiling = chosen(profiling);
            options.on_step = check_signals;
            options.precision = chosen(precision);
            options.reuse_plans = reuse_plans;
            new (self) Executor(options);
          },
          nb::kw_only(), "threads"_a = usual.threads, "device"_a = usual.device,
          "kernels"_a = usual.kernels, "cuda_ordinal"_a = usual.cuda.ordinal,
          "tf32"_a = usual.cuda.tf32, "policy"_a = usual.policy, "fusion"_a = usual.fusion,
          "dedup"_a = usual.dedup, "memory_limit"_a = nb::none(), "seed"_a = usual.seed,
          "check_finite"_a = usual.check_finite, "profiling"_a = usual.profiling,
          "precision"_a = usual.precision, "reuse_plans"_a = usual.reuse_plans,
          "The options are those of C++'s ExecutorOptions. With 0 threads it uses every core.")
      .def_prop_ro(
          "threads", [](const Executor& self) { return self.options().threads; },
          "The most that it uses.")
      .def("profile", &Executor::profile, "What all its graphs and optimizers have done.")
      .def("reset_profile", &Executor::reset_profile,
           "Starts the profile afresh, as after a warm-up.");
}

}  // namespace copse::python
