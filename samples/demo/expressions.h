#pragma once

#include <random>
#include <string>
#include <vector>

namespace demo {

inline constexpr int kDigits = 10;
/// The symbols 0 to 9 are the digits, and these two are the operators.
inline constexpr int kMax = kDigits;
inline constexpr int kMin = kDigits + 1;
inline constexpr int kSymbols = kDigits + 2;

/// A digit, or the maximum or minimum of two or more expressions.
struct Expression {
  int symbol = 0;
  int value = 0;
  std::vector<Expression> arguments;
};

/// As in `max(2, min(9, 4, 7))`.
std::string to_string(const Expression& expression);

/// Draws expressions of many shapes, none of them among the `excluded`. A seed gives the same ones
/// on every platform.
std::vector<Expression> draw_expressions(std::mt19937& random, int count,
                                         const std::vector<Expression>& excluded = {});

}  // namespace demo
