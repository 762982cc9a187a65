// Written against release 1.0. It must compile and pass as it is.

#include <algorithm>
#include <sstream>
#include <vector>

#include <doctest/doctest.h>

#include <copse/copse.h>

namespace {

using copse::Expr;
using copse::Index;
using copse::Tensor;

/// Three samples, each with one product.
std::vector<Expr> record(copse::Graph& graph) {
  const copse::Parameter weight("weight", Tensor({1, 1}, {2}));
  const copse::Scope scope(graph, "double");
  std::vector<Expr> outputs;
  for (const float x : {1.0F, 2.0F, 3.0F}) {
    outputs.push_back(linear(graph.input({x}), weight));
    annotate(outputs.back(), "word");
  }
  return outputs;
}

TEST_CASE("1.0: executors and graphs") {
  using copse::KernelSet, copse::LogLevel, copse::Policy;
  for (const Policy policy : {Policy::automatic, Policy::depth, Policy::agenda, Policy::none}) {
    Index rows = 0, messages = 0;
    const auto on_step = [&](const copse::StepEvent& event) {
      if (event.finished && event.step >= 0 && !event.op.empty()) rows += event.rows;
    };
    copse::Executor executor({.threads = 1,
                              .device = copse::DeviceKind::cpu,
                              .kernels = KernelSet::reference,
                              .cuda = copse::CudaOptions{.ordinal = 0, .tf32 = false},
                              .policy = policy,
                              .fusion = true,
                              .dedup = true,
                              .memory_limit = 1U << 20U,
                              .sample_stack_bytes = 1U << 20U,
                              .seed = 1,
                              .check_finite = true,
                              .profiling = copse::Profiling::counters,
                              .log = copse::LogOptions{.sink =
                                                           [&](LogLevel level, std::string_view) {
                                                             messages +=
                                                                 level == LogLevel::info ? 1 : 0;
                                                           },
                                                       .level = LogLevel::debug},
                              .on_step = on_step});
    copse::Graph graph(executor);
    graph.set_random_step(0);
    const std::vector<Expr> outputs = record(graph);
    CHECK((graph.size() >= 3 && !graph.explain(outputs).empty()));
    graph.evaluate(outputs, copse::CallSite("model.cpp", 1));
    std::vector<float> values(3);
    graph.infer(outputs, values);
    CHECK((values == std::vector<float>{2, 4, 6} && graph.infer(outputs).at(2).item() == 6));
    CHECK((rows >= 3 && messages > 0 && executor.options().policy == policy));
    graph.clear();
    CHECK_THROWS_AS(outputs[0].shape(), copse::Error);
  }
  const copse::ExecutorOptions best{.kernels = KernelSet::best,
                                    .profiling = copse::Profiling::off,
                                    .log = {.level = LogLevel::warning}};
  const KernelSet chosen = copse::Executor(best).options().kernels;
  CHECK(
      (chosen == KernelSet::avx512 || chosen == KernelSet::avx2 || chosen == KernelSet::baseline));
  CHECK(best.device != copse::DeviceKind::cuda);
}

TEST_CASE("1.0: control flow") {
  copse::Executor executor;
  copse::Graph graph(executor);
  std::vector<float> results(2);
  for_each_sample(graph, 2, [&](Index sample) {
    const Expr x =
        copse::while_loop([](Index, Expr state) { return state < 10; },
                          [](Index, Expr state) { return state * 2; }, graph.full({}, 2 + sample),
                          copse::LoopOptions{.parallel_iterations = 2,
                                             .maximum_iterations = copse::LoopOptions::kUnlimited});
    results[sample] = cond(
                          x > 12, [&] { return x; }, [&] { return -x; })
                          .item();
  });
  CHECK(results == std::vector<float>{16, -12});
  const std::vector<Expr> totals = copse::scan([](Expr total, int item) { return total + item; },
                                               std::vector{1, 2, 3}, graph.zeros({}));
  CHECK(totals.at(2).item() == 6);
}

TEST_CASE("1.0: profiles") {
  copse::Executor executor({.profiling = copse::Profiling::trace});
  copse::Graph graph(executor);
  for (const Expr output : record(graph)) output.value();

  const copse::Profile all = executor.profile();
  CHECK((all.evaluations == 3 && all.recorded_ops >= 3 &&
         all.repeated_ops + all.recomputed_ops == 0));
  CHECK(all.launches + all.uploads + all.host_kernels + all.backward.kernels == 0);
  CHECK((all.efficiency > 0 && all.parallelism > 0));
  CHECK(all.seconds.total() == all.seconds.record + all.seconds.plan + all.seconds.execute);
  const copse::PassProfile& pass = all.forward;
  CHECK((pass.kernels == 3 && pass.rows == 3 && pass.rows_histogram[0] == 3 &&
         pass.rows_histogram.size() == copse::PassProfile::kBins));
  CHECK((pass.matmul_kernels == 3 && pass.matmul_lower_bound <= 3 && pass.flops == 6));
  CHECK((pass.gathers + pass.bytes_gathered + pass.bytes_copied == 0 && pass.peak_bytes > 0));
  CHECK((pass.kernel_seconds >= 0 && pass.critical_path_seconds >= 0 && pass.utilisation >= 0));
  const copse::PartProfile& part = pass.scopes.at(0);
  CHECK((part.name == "double" && part.nodes == 3 && part.buckets == 3 &&
         part.flops == pass.ops.at(0).flops));
  CHECK((part.alone_unmatched + part.alone_out_of_step <= 3 && part.seconds >= 0));

  using Cause = copse::Finding::Cause;
  const std::vector causes{Cause::shapes, Cause::weights, Cause::reads,
                           Cause::window, Cause::policy,  Cause::serial};
  const copse::Finding& finding = all.findings.at(0);
  CHECK((std::ranges::count(causes, finding.cause) == 1 && finding.cost > 0));
  CHECK_FALSE((finding.place + finding.explanation + finding.suggestion).empty());

  const copse::SweepPoint point{
      .series = "auto", .batch = 1, .samples_per_second = 1, .matmul_kernels = 3, .efficiency = 1};
  std::ostringstream text;
  text << all;
  for (const std::string& output :
       {text.str(), to_json(all), to_chrome_trace(all), to_dot(all),
        to_html(all, copse::ReportOptions{.title = "Doubling", .sweep = {point}})}) {
    CHECK(output.find("linear") != std::string::npos);
  }
  executor.reset_profile();
  CHECK(executor.profile().evaluations == 0);
}

TEST_CASE("1.0: the request queue") {
  using Queue = copse::RequestQueue;
  using Reason = copse::RequestError::Reason;
  copse::Executor executor;
  Queue queue(executor, copse::QueueOptions{.max_batch = 4,
                                            .max_wait = std::chrono::microseconds(0),
                                            .max_queued = 16,
                                            .max_running = 1});
  const Queue::Sample sample = record;
  const auto refusal = [&](const copse::RequestOptions& options) -> std::optional<Reason> {
    try {
      queue.submit(sample, options).get();
    } catch (const copse::RequestError& error) {
      return error.reason();
    }
    return {};
  };
  CHECK(queue.submit(sample, {.priority = 1}).get().at(1).item() == 4);
  CHECK(refusal({.deadline = copse::RequestOptions::Clock::time_point()}) == Reason::expired);
  std::stop_source source;
  source.request_stop();
  CHECK(refusal({.stop = source.get_token()}) == Reason::cancelled);
  float last = 0;
  queue.between_batches([&] { last = 1; });
  queue.submit(sample,
               Queue::Callback([&](Queue::Answer answer) { last += answer.get().at(2).item(); }));
  queue.shutdown(Queue::Shutdown::drain);
  queue.shutdown(Queue::Shutdown::cancel);
  CHECK((last == 7 && refusal({}) == Reason::rejected));

  const copse::QueueStats stats = queue.stats();
  CHECK((stats.requests == 5 && stats.pending == 0 && stats.succeeded == 2 &&
         stats.batch_sizes.at(1) == 2));
  const copse::QueueStats::Failures& failed = stats.failures;
  CHECK((failed.rejected == 1 && failed.expired == 1 && failed.cancelled == 1));
  CHECK((failed.recording + failed.running == 0 && failed.total() == 3));
  const copse::QueueStats::Latency& latency = stats.compute_latency;
  CHECK((latency.p50 <= latency.p90 && latency.p90 <= latency.p99 && latency.sum >= 0));
  CHECK((stats.queue_latency.count == 2 && copse::QueueStats::Latency::kWindow >= 2));
  const std::string metrics = to_prometheus(stats, "app");
  for (const char* name : {"app_requests_total", "app_requests_pending",
                           "app_requests_succeeded_total", "app_requests_failed_total",
                           "app_batch_size_bucket", "app_queue_seconds", "app_compute_seconds"}) {
    CHECK(metrics.find(name) != std::string::npos);
  }
}

}  // namespace
