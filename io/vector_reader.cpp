#include "io/vector_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <copse/error.h>

#include "io/text_file.h"
#include "runtime/support/fail.h"

namespace copse::detail {
namespace {

/// Parses a double, so that a value too small for a float rounds to zero instead of failing.
std::optional<double> parse_value(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  return parse_number<double>(field);
}

}  // namespace

VectorReader::VectorReader(const std::filesystem::path& path, Index width)
    : file_(open_text_file(path)), input_(file_.get(), path.string()), values_(width) {
  input_.begin_text();
  if (!next_line()) fail(input_.name(), "found an empty file, expected word vectors");
  has_header_ = accept_header();
}

bool VectorReader::next() {
  if ((has_header_ || vectors_ > 0) && !next_line()) {
    if (all_too_wide_) throw Error(*all_too_wide_);
    return false;
  }
  parse_line();
  ++vectors_;
  return true;
}

bool VectorReader::next_line() {
  do {
    input_.begin_record();
    if (input_.peek() == Input::kEnd) return false;
    line_ = input_.position().line;
    text_ = input_.get_line();
    split_at_spaces(text_, fields_);
  } while (fields_.empty() || trim(text_) == kByteOrderMark);
  return true;
}

// Whether the line is word2vec's "COUNT WIDTH". The count goes unchecked, since cutting a file down
// to its most frequent words is common.
bool VectorReader::accept_header() {
  if (fields_.size() != 2 || !parse_number<std::size_t>(fields_[0])) return false;
  const auto declared = parse_number<Index>(fields_[1]);
  if (declared == width()) return true;
  if (!declared) return false;
  // It may be a vector of one value, whose word is a number. The next line has to show that.
  if (width() == 1) {
    first_telling_ = 1;
    return false;
  }
  fail(where(), "found a header for vectors of width {}, expected {}", *declared, width());
}

// A word may contain spaces or be nothing else, so the values are counted from the end of the line.
void VectorReader::parse_line() {
  const Index word_fields = std::ssize(fields_) - width();
  const Index first_value = std::max<Index>(word_fields, 0);
  const bool too_few = word_fields < (is_space(text_.front()) ? 0 : 1);
  if (too_few && (fields_.size() == 1 || parse_value(fields_.back()))) throw Error(width_fault());
  for (Index i = std::ssize(fields_); i-- > first_value;) {
    const auto value = parse_value(fields_[i]);
    float& stored = values_[i - first_value];
    stored = value ? static_cast<float>(*value) : std::numeric_limits<float>::quiet_NaN();
    if (!std::isfinite(stored)) {
      fail(where(), "found {}, expected a finite float32 number in text", quote(fields_[i]));
    }
  }
  word_ = word_fields == 0
              ? std::string_view(text_.begin(), fields_.front().begin() - 1)
              : std::string_view(fields_.front().begin(), fields_[word_fields - 1].end());

  // A word that ends in a number looks like a value too many. It is taken for a word only if the
  // header or the first line has given the width, and some line bears that out.
  if (word_fields < 2 || !parse_value(fields_[word_fields - 1])) {
    all_too_wide_.reset();
  } else if (vectors_ == first_telling_) {
    if (!has_header_) throw Error(width_fault());
    all_too_wide_ = width_fault();
  }
}

std::string VectorReader::width_fault() const {
  const auto last_of_word = std::find_if_not(fields_.rbegin(), fields_.rend() - 1, parse_value);
  return fmt::format("{}: found a vector of width {} for {}, expected {}", where(),
                     last_of_word - fields_.rbegin(), quote(fields_.front()), width());
}

}  // namespace copse::detail
