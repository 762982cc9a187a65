#include "samples/demo/expressions.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace demo {
namespace {

constexpr int kMostLevels = 4;
constexpr int kMostArguments = 4;

int draw_between(std::mt19937& random, int least, int most) {
  return least + static_cast<int>(random() % (most - least + 1));
}

Expression draw_digit(std::mt19937& random) {
  const int digit = draw_between(random, 0, kDigits - 1);
  return {.symbol = digit, .value = digit};
}

Expression draw_call(std::mt19937& random, int levels) {
  Expression call{.symbol = draw_between(random, kMax, kMin)};
  call.arguments.resize(draw_between(random, 2, kMostArguments));
  for (Expression& argument : call.arguments) {
    const bool nests = levels > 1 && draw_between(random, 0, 1) == 0;
    argument = nests ? draw_call(random, levels - 1) : draw_digit(random);
  }
  const auto [least, most] = std::ranges::minmax_element(call.arguments, {}, &Expression::value);
  call.value = (call.symbol == kMax ? most : least)->value;
  return call;
}

}  // namespace

std::string to_string(const Expression& expression) {
  if (expression.arguments.empty()) return std::to_string(expression.value);
  std::string text = expression.symbol == kMax ? "max(" : "min(";
  for (const Expression& argument : expression.arguments) {
    if (&argument != &expression.arguments.front()) text += ", ";
    text += to_string(argument);
  }
  return text + ')';
}

std::vector<Expression> draw_expressions(std::mt19937& random, int count,
                                         const std::vector<Expression>& excluded) {
  std::unordered_set<std::string> taken;
  for (const Expression& expression : excluded) taken.insert(to_string(expression));
  std::vector<Expression> expressions;
  while (std::ssize(expressions) < count) {
    Expression expression = draw_call(random, kMostLevels);
    if (!taken.contains(to_string(expression))) expressions.push_back(std::move(expression));
  }
  return expressions;
}

}  // namespace demo
