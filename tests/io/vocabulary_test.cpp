#include <string>
#include <vector>

#include <copse/vocabulary.h>

#include "tests/support/errors.h"

namespace copse {

TEST_CASE("a vocabulary numbers words in the order they came") {
  Vocabulary vocabulary;
  CHECK(vocabulary.add("film") == 0);
  CHECK(vocabulary.add("Film") == 1);
  CHECK(vocabulary.add("film") == 0);
  CHECK(vocabulary.size() == 2);
  CHECK(vocabulary[1] == "Film");
  CHECK(vocabulary.find("Film") == 1);
  CHECK_FALSE(vocabulary.find("FILM").has_value());
  CHECK_FAILS(vocabulary[2], "index 2 is outside a vocabulary of 2");
  CHECK_FAILS(vocabulary[-1], "index -1 is outside");
}

TEST_CASE("a vocabulary survives JSON") {
  const std::vector<std::string> words{"", "\"\\", "a\nb", "8\u00A01/2", "映画"};
  const Vocabulary copy = Vocabulary::from_json(Vocabulary(words).to_json(), "in");
  REQUIRE(copy.size() == std::ssize(words));
  for (Index index = 0; index < copy.size(); ++index) CHECK(copy.find(words[index]) == index);
  CHECK(Vocabulary().to_json() == "[]");
  CHECK(Vocabulary({"a", "b", "c"}).to_json() == R"(["a","b","c"])");
}

TEST_CASE("a bad vocabulary is refused") {
  CHECK_FAILS(Vocabulary({"a", "b", "a"}), "found 'a' at both 0 and 2");
  CHECK_FAILS(Vocabulary({"a", "b", "caf\xE9"}).to_json(), "found byte 0xE9");
  CHECK_FAILS(Vocabulary::from_json(R"(["a", "a"])", "in"), "in: found 'a' at both 0 and 1");
  CHECK_FAILS(Vocabulary::from_json(R"(["a", 1])", "in"), "in: found a JSON number at 1");
  CHECK_FAILS(Vocabulary::from_json("{}", "in"), "in: found a JSON object, expected an array");
  CHECK_FAILS(Vocabulary::from_json("[", "in"), "in: found invalid JSON");
}

}  // namespace copse
