#include "samples/common/program.h"

#include <algorithm>
#include <iostream>
#include <stdexcept>

#include "samples/common/range.h"

namespace samples {
namespace {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Number>
Number parse(const std::string& text, const Range<Number>& range) {
  if (const auto number = range.parse(text)) return *number;
  throw UsageError(range.error_message(text));
}

}  // namespace

void Arguments::expect(std::size_t least, std::size_t most) const {
  for (const std::string& text : texts_) {
    if (text.starts_with('-')) throw UsageError("there is no option " + text);
  }
  if (texts_.size() < least) throw UsageError("there are too few arguments");
  if (texts_.size() > most) throw UsageError("there are too many arguments");
}

int Arguments::count(std::size_t position, int if_absent, const Range<int>& range) const {
  return position < texts_.size() ? parse(texts_[position], range) : if_absent;
}

float Arguments::rate(std::size_t position, float if_absent) const {
  return position < texts_.size() ? parse(texts_[position], Range<float>{}) : if_absent;
}

std::string Arguments::choice(std::size_t position, const std::vector<std::string>& allowed) const {
  if (position >= texts_.size()) return allowed.front();
  if (std::ranges::count(allowed, texts_[position]) > 0) return texts_[position];
  throw UsageError("there is no choice '" + texts_[position] + "'");
}

int run_program(const char* usage, int argc, char** argv,
                const std::function<void(const Arguments&)>& body) noexcept {
  try {
    body(Arguments({argv + std::min(argc, 1), argv + argc}));
    return 0;
  } catch (const UsageError& error) {
    std::cerr << "usage: " << usage << '\n' << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace samples
