// The outputs for a browser: the page, and the trace for Perfetto.

#include <map>

#include "scheduler/profile/json.h"
#include "scheduler/profile/labels.h"
#include "scheduler/profile/trace_log.h"

namespace copse {
namespace {

using namespace detail;
using Json = OrderedJson;

constexpr std::string_view kPage =
#include "report_page.inc"
    ;

constexpr std::array kKinds{"record", "plan", "forward", "backward", "update"};

Json list(const auto& items, const auto& describe) {
  Json all = Json::array();
  for (const auto& item : items) all.push_back(describe(item));
  return all;
}

/// Calls `visit(span, track, its start, its length)`, in microseconds from the first.
void for_spans(const TraceLog& trace, const auto& visit) {
  const auto microseconds = [](Instant begin, Instant end) {
    return static_cast<double>(std::chrono::nanoseconds(end - begin).count()) / 1e3;
  };
  std::map<Track, std::size_t> tracks;
  for (const Span& span : trace.spans) {
    const std::size_t track = tracks.try_emplace(span.track, tracks.size()).first->second;
    visit(span, track, microseconds(trace.spans.front().begin, span.begin),
          microseconds(span.begin, span.end));
  }
}

/// In the order that `for_spans` numbers them.
std::vector<std::string> track_names(const TraceLog& trace) {
  std::vector<std::string> names;
  std::size_t threads = 0;
  for_spans(trace, [&](const Span& span, std::size_t track, double /*start*/, double /*length*/) {
    if (track < names.size()) return;
    const auto* stream = std::get_if<std::uint32_t>(&span.track);
    names.push_back(stream != nullptr ? "stream " + std::to_string(*stream)
                                      : "thread " + std::to_string(threads++));
  });
  return names;
}

const char* name_of_kind(const Span& span) { return kKinds[static_cast<std::size_t>(span.kind)]; }

Json describe_pictures(const Snapshot& snapshot) {
  const auto describe_product = [](const Snapshot::Product& product) -> Json {
    return {{"step", product.step.index()},
            {"depth", product.depth},
            {"rows", product.rows},
            {"text", product.text}};
  };
  const auto describe_node = [](const Snapshot::TreeNode& node) -> Json {
    return {{"parent", node.parent == kNone ? Json() : Json(node.parent)},
            {"step", node.step.index()},
            {"text", node.text}};
  };
  return {
      {"products", list(snapshot.products, describe_product)},
      {"product_count", snapshot.product_count},
      {"trees", list(snapshot.trees, [&](const auto& tree) { return list(tree, describe_node); })}};
}

}  // namespace

std::string to_chrome_trace(const Profile& profile) {
  const TraceLog& trace = trace_of(profile, "to_chrome_trace");
  Json events = Json::array();
  for (const std::string& name : track_names(trace)) {
    events.push_back({{"name", "thread_name"},
                      {"ph", "M"},
                      {"pid", 1},
                      {"tid", events.size() + 1},
                      {"args", {{"name", name}}}});
  }
  for_spans(trace, [&](const Span& span, std::size_t track, double start, double length) {
    Json event{{"name", span.ops > 0 ? span.op : name_of_kind(span)},
               {"cat", name_of_kind(span)},
               {"ph", "X"},
               {"pid", 1},
               {"tid", track + 1},
               {"ts", start},
               {"dur", length}};
    if (span.ops > 0) {
      event["args"] = {{"step", span.step.index()}, {"rows", span.rows}, {"ops", span.ops}};
    }
    events.push_back(std::move(event));
  });
  return dump({{"traceEvents", std::move(events)},
               {"otherData", {{"events_left_out", trace.spans_left_out}}}});
}

std::string to_html(const Profile& profile, const ReportOptions& options) {
  const TraceLog untraced;
  const TraceLog& trace = profile.trace ? *profile.trace : untraced;
  Json spans = Json::array();
  for_spans(trace, [&](const Span& span, std::size_t track, double start, double length) {
    spans.push_back({track, start, length, name_of_kind(span), span.op, span.is_heavy,
                     span.step.index(), span.rows});
  });
  const auto describe_point = [](const SweepPoint& point) -> Json {
    return {{"series", point.series},
            {"batch", point.batch},
            {"samples_per_second", point.samples_per_second},
            {"matmul_kernels", point.matmul_kernels},
            {"efficiency", point.efficiency}};
  };
  const auto describe_label = [](const ShareLabel& each) -> Json {
    return {{"key", each.key}, {"name", each.name}, {"meaning", each.meaning}};
  };
  Json bounds;
  for (std::size_t i = 0; i < kBoundKeys.size(); ++i) bounds[kBoundKeys[i]] = kBoundNames[i];
  const Json data{{"title", options.title},
                  {"profile", profile_as_json(profile)},
                  {"before", options.before ? profile_as_json(*options.before) : Json()},
                  {"parts", list(kShareLabels, describe_label)},
                  {"bounds", bounds},
                  {"traced", profile.trace != nullptr},
                  {"tracks", track_names(trace)},
                  {"spans", std::move(spans)},
                  {"spans_left_out", trace.spans_left_out},
                  {"pictures", trace.snapshot ? describe_pictures(*trace.snapshot) : Json()},
                  {"sweep", list(options.sweep, describe_point)}};

  constexpr std::string_view kSlot = "REPORT_DATA";
  std::string page(kPage.substr(0, kPage.find(kSlot)));
  for (const char c : dump(data)) {  // With no `<`, nothing in it can end its element.
    page += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  return page.append(kPage.substr(kPage.find(kSlot) + kSlot.size()));
}

}  // namespace copse
