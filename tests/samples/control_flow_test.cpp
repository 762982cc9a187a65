#include <random>
#include <string>

#include <fmt/format.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

/// Sentences of new words, whose tags follow from their endings and the tag before.
std::string generated_conllu(unsigned seed, int sentences) {
  std::mt19937 random(seed);
  std::string text;
  for (int sentence = 0; sentence < sentences; ++sentence) {
    bool after_noun = false;
    for (unsigned id = 1, length = 1 + random() % 8; id <= length; ++id) {
      std::string word;
      for (auto letters = 2 + random() % 3; letters > 0; --letters) {
        word += static_cast<char>('a' + random() % 20);
      }
      const bool noun = random() % 2 == 0;
      word += noun ? "z" : "y";
      const std::string tag = noun ? "NOUN" : after_noun ? "VERB" : "ADJ";
      text += fmt::format("{}\t{}\t_\t{}\t_\t_\t{}\tdep\t_\t_\n", id, word, tag, id - 1);
      after_noun = noun;
    }
    text += '\n';
  }
  return text;
}

TEST_CASE("the tagger learns from spelling and context") {
  const TempDir folder;
  write_file(folder / "train.conllu", generated_conllu(1, 500));
  write_file(folder / "dev.conllu", generated_conllu(2, 100));
  const auto tag = [&](const std::string& arguments) {
    return Process(COPSE_TAGGER, arguments, folder.path()).finish();
  };
  const Outcome outcome = tag("train.conllu dev.conllu 3");
  REQUIRE(outcome.status == 0);
  CHECK(number_after(outcome.out, "most frequent tag:") < 60);
  CHECK(number_after(outcome.out, "epoch 3:") > 95);

  CHECK(tag("train.conllu").status == 2);
  CHECK(contains(tag("train.conllu dev.conllu 0").err, "found '0', expected a whole number"));
  CHECK(contains(tag("train.conllu absent.conllu").err, "absent.conllu"));
}

TEST_CASE("the tagger clearly beats the most frequent tag on the English Web Treebank") {
  if (kSanitized) {
    std::cout << "SKIPPED: too slow under a sanitizer\n";
    return;
  }
  const auto train = data_file("ewt/train-part.conllu");
  const auto dev = data_file("ewt/dev-part.conllu");
  if (!train || !dev) return;
  const Outcome outcome =
      Process(COPSE_TAGGER, train->string() + ' ' + dev->string() + " 3", ".").finish();
  REQUIRE(outcome.status == 0);
  CHECK(number_after(outcome.out, "epoch 3:") >
        number_after(outcome.out, "most frequent tag:") + 5);
}

TEST_CASE("the stack parser learns, and 64 samples launch little more than the longest") {
  const Outcome outcome = Process(COPSE_SHIFT_REDUCE, "12", ".").finish();
  REQUIRE(outcome.status == 0);
  CHECK(number_after(outcome.out, "Step 0:") < 20);
  CHECK(number_after(outcome.out, "Step 12:") > 60);
  CHECK(number_after(outcome.out, "64 samples:") < 2 * number_after(outcome.out, "longest alone:"));
}

TEST_CASE("the event stream equals sequential execution, in launches that follow its chains") {
  const Outcome outcome = Process(COPSE_EVENT_STREAM, "30", ".").finish();
  REQUIRE(outcome.status == 0);
  CHECK(contains(outcome.out, "The states equal those of one event at a time"));
  const std::string last = outcome.out.substr(outcome.out.find("Graph 30:"));
  for (const std::string& report : {outcome.out, last}) {
    const double chain = number_after(report, "longest chain");
    CHECK(chain < 50);
    CHECK(number_after(report, "products") >= chain);
    CHECK(number_after(report, "products") <= 2 * chain);  // The cell has two weights.
  }
  CHECK(number_after(last, "peak kB") < 1.5 * number_after(outcome.out, "peak kB"));
}

}  // namespace
}  // namespace copse
