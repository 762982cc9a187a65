#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <copse/fold.h>

#include "tests/support/errors.h"

namespace copse {

namespace {

struct Term {
  std::string name;
  std::vector<Term> arguments;
};

struct Link {
  int value = 0;
  std::vector<std::unique_ptr<Link>> next;
};

Term sample_term() { return {"f", {{"g", {{"a"}, {"b"}}}, {"c"}}}; }

std::string postfix(const Term& term, std::span<std::string> parts) {
  return std::accumulate(parts.begin(), parts.end(), std::string()) + term.name;
}

}  // namespace

TEST_CASE("fold works from the bottom up and from left to right") {
  std::string entered;
  const auto arguments = [&](const Term& term) -> const std::vector<Term>& {
    entered += term.name;
    return term.arguments;
  };
  CHECK(fold<std::string>(sample_term(), arguments, postfix) == "abgcf");
  CHECK(entered == "fgabc");
  CHECK(fold<std::string>(Term{"x"}, &Term::arguments, postfix) == "x");
}

TEST_CASE("fold takes children by value, as pointers and as reference wrappers") {
  const auto copies = [](const Term& term) { return term.arguments; };
  const auto pointers = [](const Term& term) {
    std::vector<const Term*> children{nullptr};
    for (const Term& child : term.arguments) children.push_back(&child);
    return children;
  };
  const auto references = [](const Term& term) {
    return std::vector<std::reference_wrapper<const Term>>(term.arguments.begin(),
                                                           term.arguments.end());
  };
  CHECK(fold<std::string>(sample_term(), copies, postfix) == "abgcf");
  CHECK(fold<std::string>(sample_term(), pointers, postfix) == "abgcf");
  CHECK(fold<std::string>(sample_term(), references, postfix) == "abgcf");
}

TEST_CASE("fold follows smart pointers and moves its results") {
  Link root{1};
  root.next.push_back(std::make_unique<Link>(Link{20}));
  root.next.push_back(nullptr);
  root.next.push_back(std::make_unique<Link>(Link{300}));
  using Sum = std::unique_ptr<int>;
  const Sum sum = fold<Sum>(root, &Link::next, [](const Link& link, std::span<Sum> parts) {
    auto total = std::make_unique<int>(link.value);
    for (const Sum& part : parts) *total += *part;
    return total;
  });
  CHECK(*sum == 321);
}

TEST_CASE("fold can make a bool") {
  const auto contains = [](const std::string& name) {
    return fold<bool>(
        sample_term(), &Term::arguments, [&](const Term& term, std::span<bool> below) {
          return std::accumulate(below.begin(), below.end(), term.name == name, std::logical_or());
        });
  };
  CHECK(contains("b"));
  CHECK_FALSE(contains("z"));
}

TEST_CASE("fold lets an exception through") {
  const auto refuse = [](const Term& term, std::span<int>) -> int { throw Error(term.name); };
  CHECK_THROWS_WITH(fold<int>(sample_term(), &Term::arguments, refuse), "a");
}

}  // namespace copse
