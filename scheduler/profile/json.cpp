// A profile as JSON, in both directions. One list of members for each struct serves both.

#include "scheduler/profile/json.h"

#include <algorithm>

#include "runtime/support/fail.h"
#include "scheduler/profile/labels.h"

namespace copse {
namespace detail {
namespace {

template <class Given, class Struct>
concept MaybeConst = std::same_as<std::remove_const_t<Given>, Struct>;

// Each of these calls `visit(key, member)` for the members of a struct.

void for_members(MaybeConst<PartProfile> auto& part, const auto& visit) {
  visit("name", part.name);
  visit("nodes", part.nodes);
  visit("buckets", part.buckets);
  visit("alone_unmatched", part.alone_unmatched);
  visit("alone_out_of_step", part.alone_out_of_step);
  visit("flops", part.flops);
  visit("seconds", part.seconds);
}

void for_pass_members(auto& pass, const auto& visit) {
  visit("kernels", pass.kernels);
  visit("rows", pass.rows);
  visit("rows_histogram", pass.rows_histogram);
  visit("matmul_kernels", pass.matmul_kernels);
  visit("matmul_lower_bound", pass.matmul_lower_bound);
  visit("flops", pass.flops);
  visit("gathers", pass.gathers);
  visit("bytes_gathered", pass.bytes_gathered);
  visit("bytes_copied", pass.bytes_copied);
  visit("peak_bytes", pass.peak_bytes);
  visit("kernel_seconds", pass.kernel_seconds);
  visit("critical_path_seconds", pass.critical_path_seconds);
  visit("utilisation", pass.utilisation);
  visit("ops", pass.ops);
  visit("scopes", pass.scopes);
}

void for_members(MaybeConst<PassProfile> auto& pass, const auto& visit) {
  for_pass_members(pass, visit);
}

void for_members(MaybeConst<Finding> auto& finding, const auto& visit) {
  visit("cause", finding.cause);
  visit("cost", finding.cost);
  visit("place", finding.place);
  visit("explanation", finding.explanation);
  visit("suggestion", finding.suggestion);
  visit("speedup", finding.speedup);
}

void for_members(MaybeConst<TimeShares> auto& shares, const auto& visit) {
  for (const ShareLabel& each : kShareLabels) visit(each.key, shares.*each.share);
}

void for_members(MaybeConst<Profile::Seconds> auto& seconds, const auto& visit) {
  visit("record", seconds.record);
  visit("plan", seconds.plan);
  visit("execute", seconds.execute);
  double total = seconds.total();
  visit("total", total);
}

void for_members(MaybeConst<Profile> auto& profile, const auto& visit) {
  visit("efficiency", profile.efficiency);
  visit("shares", profile.shares);
  visit("bound", profile.bound);
  visit("findings", profile.findings);
  visit("evaluations", profile.evaluations);
  visit("recorded_ops", profile.recorded_ops);
  visit("repeated_ops", profile.repeated_ops);
  visit("recomputed_ops", profile.recomputed_ops);
  visit("launches", profile.launches);
  visit("uploads", profile.uploads);
  visit("host_kernels", profile.host_kernels);
  visit("product_kernel", profile.product_kernel);
  visit("share_of_peak", profile.share_of_peak);
  visit("parallelism", profile.parallelism);
  visit("threads_used", profile.threads_used);
  visit("seconds", profile.seconds);
  visit("estimated_seconds", profile.estimated_seconds);
  for_pass_members(profile, visit);
  visit("forward", profile.forward);
  visit("backward", profile.backward);
}

const auto& keys_of(Finding::Cause /*cause*/) { return kCauseKeys; }
const auto& keys_of(TimeBound /*bound*/) { return kBoundKeys; }

template <class Value>
concept Plain = std::is_arithmetic_v<Value> || std::same_as<Value, std::string>;

template <class Value>
OrderedJson write_value(const Value& value) {
  OrderedJson json;
  if constexpr (Plain<Value>) {
    json = value;
  } else if constexpr (std::is_enum_v<Value>) {
    json = label(keys_of(value), value);
  } else if constexpr (std::ranges::range<Value>) {
    json = OrderedJson::array();
    for (const auto& item : value) json.push_back(write_value(item));
  } else {
    for_members(value,
                [&](const char* key, const auto& member) { json[key] = write_value(member); });
  }
  return json;
}

constexpr const char* kReader = "profile_from_json";

/// A member that is absent keeps its default, since earlier releases wrote fewer.
template <class Value>
void read_member(const nlohmann::json& json, const char* key, Value& value) {
  const auto require = [&](bool holds, const char* expected) {
    if (!holds) fail(kReader, "'{}' must be {}", key, expected);
  };
  if constexpr (std::same_as<Value, std::string>) {
    require(json.is_string(), "a string");
    json.get_to(value);
  } else if constexpr (std::is_integral_v<Value>) {
    require(json.is_number_unsigned() && json.get<Value>() >= 0, "a count");
    json.get_to(value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    require(json.is_number(), "a number");
    json.get_to(value);
  } else if constexpr (std::is_enum_v<Value>) {
    const auto& keys = keys_of(value);
    const auto found = std::ranges::find_if(keys, [&](const char* each) { return json == each; });
    require(found != keys.end(), "one that this release knows");
    value = static_cast<Value>(found - keys.begin());
  } else if constexpr (std::ranges::range<Value>) {
    require(json.is_array(), "an array");
    if constexpr (requires { value.resize(0); }) value.resize(json.size());
    require(json.size() == value.size(), "an array with an element for each bin");
    for (std::size_t i = 0; i < value.size(); ++i) read_member(json[i], key, value[i]);
  } else {
    require(json.is_object(), "an object");
    for_members(value, [&](const char* inner, auto& member) {
      if (json.contains(inner)) read_member(json[inner], inner, member);
    });
  }
}

}  // namespace

OrderedJson profile_as_json(const Profile& profile) { return write_value(profile); }

std::string dump(const OrderedJson& json) {
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace detail

std::string to_json(const Profile& profile) {
  return detail::dump(detail::profile_as_json(profile));
}

Profile profile_from_json(std::string_view json) try {
  const auto parsed = nlohmann::json::parse(json);
  if (!parsed.contains("efficiency")) {
    detail::fail(detail::kReader, "this is no profile, since it has no 'efficiency'");
  }
  Profile profile;
  detail::read_member(parsed, "the profile", profile);
  return profile;
} catch (const nlohmann::json::exception& error) {
  detail::fail(detail::kReader, "this is not JSON: {}", error.what());
}

}  // namespace copse
