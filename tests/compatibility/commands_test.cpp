#include "tests/compatibility/release.h"

namespace copse {
namespace {

/// `shape` has the keys that `value` needs, and for each leaf the name of its type. An array has
/// the shape of its first element.
void check_shape(const Json& value, const Json& shape, const std::string& where) {
  if (shape.is_string()) {
    CHECK_MESSAGE(value.type_name() == shape.get<std::string>(), where, " is ", value.dump());
  } else if (shape.is_array()) {
    REQUIRE_MESSAGE(value.is_array(), where, " is ", value.dump());
    REQUIRE_MESSAGE(!value.empty(), where, " has no elements");
    check_shape(value.front(), shape.front(), where + "[0]");
  } else {
    for (const auto& member : shape.items()) {
      const std::string inner = where + "." + member.key();
      REQUIRE_MESSAGE(value.contains(member.key()), inner, " is missing");
      check_shape(value[member.key()], member.value(), inner);
    }
  }
}

TEST_CASE("released command lines still run, and print the keys that they did") {
  for (const char* name : kReleases) {
    const Release release(name);
    for (const Json& command : release.cases("commands.jsonl")) {
      const std::string arguments = command.at("arguments");
      INFO(std::string(name), ": ", arguments);
      check_shape(json_lines(release.run(arguments).out).at(0), command.at("prints"), "output");
    }
  }
}

}  // namespace
}  // namespace copse
