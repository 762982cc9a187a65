#pragma once

// The puzzle: reach a target by adding, subtracting and multiplying by given numbers, each at most
// once. Nothing here knows of Copse.

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace search {

constexpr std::array kGiven{2, 3, 5, 7, 11, 25};
constexpr std::array kOperators{'+', '-', '*'};
constexpr int kLargest = 400;  // Of any value on the way.
constexpr int kFar = 4;        // So many steps from a target, or more, or with no way there.

struct Term {
  int id, value;
  unsigned used;  ///< A bit for each given number.
  int symbol;     ///< A given number's position, or an operator's after all those.
  std::vector<const Term*> operands, successors;
};

inline std::string to_string(const Term& term) {
  if (term.operands.empty()) return std::to_string(term.value);
  return '(' + to_string(*term.operands[0]) + ' ' + kOperators.at(term.symbol - kGiven.size()) +
         ' ' + to_string(*term.operands[1]) + ')';
}

/// One term for each value and set of used numbers, the shortest first.
inline std::deque<Term> all_terms() {
  constexpr int kCount = kGiven.size();
  std::deque<Term> terms;
  for (int i = 0; i < kCount; ++i) terms.push_back({i, kGiven.at(i), 1U << i, i});
  std::map<std::pair<int, unsigned>, const Term*> known;
  for (std::size_t next = 0; next < terms.size(); ++next) {
    Term& left = terms[next];
    for (int i = 0; i < 3 * kCount; ++i) {
      const Term& right = terms[i / 3];
      const int a = left.value, b = right.value, value = std::array{a + b, a - b, a * b}.at(i % 3);
      if ((left.used & right.used) != 0 || value < 1 || value > kLargest) continue;
      const Term*& term = known[{value, left.used | right.used}];
      if (term == nullptr) {
        term = &terms.emplace_back(Term{static_cast<int>(terms.size()),
                                        value,
                                        left.used | right.used,
                                        kCount + i % 3,
                                        {&left, &right}});
      }
      left.successors.push_back(term);
    }
  }
  return terms;
}

/// How many steps each term is from the target, up to `kFar`.
inline std::vector<int> distances(const std::deque<Term>& terms, int target) {
  std::vector<int> steps(terms.size());
  for (std::size_t id = terms.size(); id-- > 0;) {
    int& own = steps[id] = terms[id].value == target ? 0 : kFar;
    for (const Term* next : terms[id].successors) own = std::min(own, steps[next->id] + 1);
  }
  return steps;
}

}  // namespace search
