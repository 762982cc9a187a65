#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "io/input.h"

namespace copse::detail {

/// Reads the vectors of a GloVe or word2vec text file one at a time.
class VectorReader {
 public:
  VectorReader(const std::filesystem::path& path, Index width);

  /// Moves to the next vector. False at the end.
  bool next();

  /// Any bytes, which need not be UTF-8.
  std::string_view word() const { return word_; }
  std::span<const float> values() const { return values_; }

 private:
  Index width() const { return std::ssize(values_); }
  std::string where() const { return location(input_.name(), line_); }

  bool next_line();
  bool accept_header();
  void parse_line();
  std::string width_fault() const;

  std::unique_ptr<std::streambuf> file_;
  Input input_;
  Index line_ = 0;
  bool has_header_ = false;
  Index vectors_ = 0;        // Read so far.
  Index first_telling_ = 0;  // The first vector that can be trusted to show the width.
  std::string_view text_;
  std::vector<std::string_view> fields_;
  std::string_view word_;
  std::vector<float> values_;
  /// The error for the first vector, for as long as every line has had a value too many.
  std::optional<std::string> all_too_wide_;
};

}  // namespace copse::detail
