#include "bench/dynet/settings.h"

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <string_view>

namespace bench::dynet_peer {

namespace {

/// The position of `value` among `choices`, as a `Choice`.
template <class Choice>
Choice choose(const std::string& value, std::initializer_list<std::string_view> choices) {
  if (const auto* found = std::ranges::find(choices, value); found != choices.end()) {
    return static_cast<Choice>(found - choices.begin());
  }
  std::string message = "--setting: '" + value + "' is not one of:";
  for (const std::string_view choice : choices) message.append(" ").append(choice);
  throw std::invalid_argument(message);
}

}  // namespace

Settings parse_settings(std::span<const std::string> assignments) {
  Settings settings;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    const std::string name = assignment.substr(0, equals);
    const std::string value = equals == std::string::npos ? "" : assignment.substr(equals + 1);
    if (name == "autobatch") {
      settings.autobatch = choose<int>(value, {"none", "agenda", "depth"});
    } else if (name == "gates") {
      settings.gates = choose<Settings::Gates>(value, {"stacked", "split", "builtin"});
    } else if (name == "inputs") {
      settings.inputs = choose<Settings::Inputs>(value, {"joined", "chained", "summed"});
    } else if (name == "classifier") {
      settings.classify_once = choose<bool>(value, {"per-node", "once"});
    } else if (name == "memory") {
      settings.memory = value;
    } else {
      throw std::invalid_argument("--setting: there is no setting '" + name + "'");
    }
  }
  return settings;
}

}  // namespace bench::dynet_peer
