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

}  // namespace

void Arguments::expect(std::size_t least, std::size_t most) const {
  for (const std::string& text : texts_) {
    if (text.starts_with('-')) throw UsageError("there is no option " + text);
  }
  if (texts_.size() < least) throw UsageError("there are too few arguments");
  if (texts_.size() > most) throw UsageError("there are too many arguments");
}

int Arguments::count(std::size_t position, int if_absent) const {
  if (position >= texts_.size()) return if_absent;
  constexpr Range<int> kCounts{1};
  if (const auto number = kCounts.parse(texts_[position])) return *number;
  throw UsageError(kCounts.complaint(texts_[position]));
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
