
#include <fmt/format.h>

#include <copse/queue_stats.h>

#include "runtime/support/fail.h"

namespace copse {
namespace {

bool is_metric_name(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kAllowed =
      "0123456789_:ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  return !name.empty() && name.find_first_of(kDigits) != 0 &&
         name.find_first_not_of(kAllowed) == std::string_view::npos;
}

/// Writes metrics in Prometheus's text exposition format.
class Exposition {
 public:
  explicit Exposition(std::string_view prefix) : prefix_(prefix) {}

  Exposition& metric(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("{}_{}", prefix_, name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    return *this;
  }

  /// `suffix` is what follows the current metric's name: its labels, or a part such as `_sum`.
  template <class Number>
  Exposition& sample(std::string_view suffix, Number value) {
    text += fmt::format("{}{} {}\n", name_, suffix, value);
    return *this;
  }

  void summary(std::string_view name, std::string_view help, const QueueStats::Latency& latency) {
    const auto quantile = [&](double seconds) {
      return latency.count == 0 ? "NaN" : fmt::to_string(seconds);
    };
    metric(name, "summary", help)
        .sample(R"({quantile="0.5"})", quantile(latency.p50))
        .sample(R"({quantile="0.9"})", quantile(latency.p90))
        .sample(R"({quantile="0.99"})", quantile(latency.p99))
        .sample("_sum", latency.sum)
        .sample("_count", latency.count);
  }

  /// `counts[n]` is how often the size n occurred. The bounds are fixed powers of two, because
  /// Prometheus needs the same buckets on every scrape.
  void histogram(std::string_view name, std::string_view help, const std::vector<Index>& counts) {
    constexpr Index kLastBound = 1024;
    metric(name, "histogram", help);
    Index count = 0;
    Index sum = 0;
    Index size = 0;
    const auto add_up_to = [&](Index bound) {
      for (; size <= bound && size < std::ssize(counts); ++size) {
        count += counts[size];
        sum += counts[size] * size;
      }
      return count;
    };
    for (Index bound = 1; bound <= kLastBound; bound *= 2) {
      sample(fmt::format(R"(_bucket{{le="{}"}})", bound), add_up_to(bound));
    }
    sample(R"(_bucket{le="+Inf"})", add_up_to(std::ssize(counts)));
    sample("_sum", sum).sample("_count", count);
  }

  std::string text;

 private:
  std::string_view prefix_;
  std::string name_;
};

}  // namespace

std::string to_prometheus(const QueueStats& stats, std::string_view prefix) {
  if (!is_metric_name(prefix)) detail::fail("to_prometheus", "'{}' is not a metric's name", prefix);
  Exposition out(prefix);
  out.metric("requests_total", "counter", "Requests submitted.").sample("", stats.requests);
  out.metric("requests_pending", "gauge", "Requests not yet answered.").sample("", stats.pending);
  out.metric("requests_succeeded_total", "counter", "Requests answered with values.")
      .sample("", stats.succeeded);
  out.metric("requests_failed_total", "counter", "Requests answered with an exception.")
      .sample(R"({reason="rejected"})", stats.failures.rejected)
      .sample(R"({reason="expired"})", stats.failures.expired)
      .sample(R"({reason="cancelled"})", stats.failures.cancelled)
      .sample(R"({reason="recording"})", stats.failures.recording)
      .sample(R"({reason="running"})", stats.failures.running);
  out.histogram("batch_size", "Requests per batch.", stats.batch_sizes);
  out.summary("queue_seconds", "From submission until the batch starts.", stats.queue_latency);
  out.summary("compute_seconds", "From the batch's start to its end.", stats.compute_latency);
  return out.text;
}

}  // namespace copse
