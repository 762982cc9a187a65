#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include <copse/word_vectors.h>

#include "io/input.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::fail;
using detail::Input;
using detail::parse_number;

namespace {

void split_fields(std::string_view line, std::vector<std::string_view>& fields) {
  fields.clear();
  for (line = detail::trim(line); !line.empty();) {
    const auto length = std::ranges::find_if(line, detail::is_space) - line.begin();
    fields.push_back(line.substr(0, length));
    line = detail::trim(line.substr(length));
  }
}

/// Parses a double, so that a value too small for a float rounds to zero instead of failing.
std::optional<double> parse_value(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  return parse_number<double>(field);
}

/// Reads a file's vectors one at a time.
class VectorReader {
 public:
  VectorReader(std::istream& stream, std::string name, Index width)
      : input_(stream, std::move(name)), values_(width) {
    input_.check_encoding();
    if (!next_line()) fail(input_.name(), "found an empty file, expected word vectors");
    line_is_pending_ = !accept_header();
    if (!line_is_pending_) refuse_binary();
  }

  /// Moves to the next vector. False at the end.
  bool next() {
    if (!std::exchange(line_is_pending_, false) && !next_line()) return false;
    parse_line();
    return true;
  }

  std::string_view word() const { return word_; }
  std::span<const float> values() const { return values_; }

 private:
  Index width() const { return std::ssize(values_); }
  std::string where() const { return detail::location(input_.name(), line_); }

  bool next_line() {
    input_.begin_record();
    input_.skip_space();
    if (input_.peek() == Input::kEnd) return false;
    line_ = input_.position().line;
    split_fields(input_.get_line(), fields_);
    return true;
  }

  /// Whether the line is word2vec's "COUNT WIDTH". The count goes unchecked, since cutting a file
  /// down to its most frequent words is common.
  bool accept_header() const {
    if (fields_.size() != 2 || !parse_number<std::size_t>(fields_[0])) return false;
    const auto declared = parse_number<Index>(fields_[1]);
    if (declared == width()) return true;
    if (!declared || width() == 1) return false;  // a vector of one value, whose word is a number
    fail(where(), "found a header for vectors of width {}, expected {}", *declared, width());
  }

  /// Throws if the file is binary word2vec, which has the same header and then a word, a space and
  /// raw floats. Raw floats are recognised by control bytes, or by bytes that are not valid UTF-8.
  void refuse_binary() {
    std::size_t ahead = 0;
    while (input_.peek(ahead) > ' ') ++ahead;
    std::string sample;
    for (int c = 0; (c = input_.peek(ahead + sample.size())) != Input::kEnd;) {
      if (sample.size() > sizeof(float) * values_.size() && c <= '~') break;
      sample += static_cast<char>(c);
    }
    const auto is_control = [](unsigned char c) { return c < ' ' && !detail::is_space(c); };
    if (std::ranges::any_of(sample, is_control) || detail::find_invalid_utf8(sample)) {
      fail(detail::location(input_.name(), line_ + 1),
           "found binary word2vec, expected text; save the vectors with binary=False");
    }
  }

  void parse_line() {
    // A word may contain spaces, so the values are counted from the end of the line.
    const Index word_fields = std::ssize(fields_) - width();
    if (word_fields < 1 || (word_fields > 1 && parse_value(fields_[word_fields - 1]))) {
      const auto last_of_word = std::find_if_not(fields_.rbegin(), fields_.rend() - 1, parse_value);
      fail(where(), "found a vector of width {} for {}, expected {}",
           last_of_word - fields_.rbegin(), detail::quote(fields_.front()), width());
    }
    word_ = {fields_.front().begin(), fields_[word_fields - 1].end()};
    for (Index i = 0; i < width(); ++i) {
      const std::string_view field = fields_[word_fields + i];
      const auto value = parse_value(field);
      values_[i] = value ? static_cast<float>(*value) : std::numeric_limits<float>::quiet_NaN();
      if (!std::isfinite(values_[i])) {
        fail(where(), "found {}, expected a finite float32 number", detail::quote(field));
      }
    }
  }

  Input input_;
  Index line_ = 0;
  bool line_is_pending_ = false;  // the first line was not a header, and is still to be parsed
  std::vector<std::string_view> fields_;
  std::string_view word_;
  std::vector<float> values_;
};

}  // namespace

Index read_word_vectors(const std::filesystem::path& path, const Vocabulary& vocabulary,
                        Tensor& table) {
  const Shape& shape = table.shape();
  if (shape.rank() != 2 || shape[0] != vocabulary.size() || shape[1] == 0) {
    fail("read_word_vectors", "found a table of shape {}, expected [{}, width]", shape,
         vocabulary.size());
  }
  const Index width = shape[1];
  std::ifstream file = detail::open_file(path);
  VectorReader reader(file, path.string(), width);

  Tensor staged = table;
  std::vector<bool> found(vocabulary.size());
  while (reader.next()) {
    const auto row = vocabulary.find(reader.word());
    if (!row || found[*row]) continue;
    found[*row] = true;
    std::ranges::copy(reader.values(), staged.values().begin() + *row * width);
  }
  // Copied rather than moved, so that spans of the table stay valid.
  std::ranges::copy(staged.values(), table.values().begin());
  return std::count(found.begin(), found.end(), true);
}

}  // namespace copse
