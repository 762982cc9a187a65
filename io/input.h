#pragma once

#include <cstddef>
#include <streambuf>
#include <string>
#include <string_view>
#include <utility>

#include <copse/shape.h>

#include "io/text.h"

namespace copse::detail {

/// "FILE:LINE".
std::string location(std::string_view file, Index line);

/// The bytes of a text stream, with CRLF and CR turned into LF. It never waits for a byte that it
/// was not asked for, so it can serve a pipe. Throws on a read error or past a limit, and is then
/// at its end.
class Input {
 public:
  static constexpr int kEnd = -1;
  /// Limits in bytes. A token ends at white space, a bracket or a comma. A record is one tree, or
  /// one line of word vectors.
  static constexpr std::size_t kLongestToken = std::size_t{1} << 20U;
  static constexpr std::size_t kLongestRecord = std::size_t{1} << 28U;

  struct Position {
    Index line = 1;
    Index indent = 0;           // the leading white space read so far on this line
    bool at_line_start = true;  // only white space was read from this line
  };

  Input(std::streambuf* source, std::string name) : source_(source), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  const Position& position() const { return position_; }
  /// How many bytes have been consumed.
  std::size_t offset() const { return dropped_ + next_; }

  /// Skips a byte-order mark, and throws if the first bytes are not text. Call it first.
  void begin_text();

  /// Marks the start of a tree or line, from which bytes count towards `kLongestRecord`.
  void begin_record() { record_bytes_ = 0; }

  /// The byte `ahead` places after the next one, or `kEnd`. It consumes nothing.
  int peek(std::size_t ahead = 0) {
    while (next_ + ahead >= buffer_.size()) {
      if (!fill()) return kEnd;
    }
    return static_cast<unsigned char>(buffer_[next_ + ahead]);
  }
  /// Like `peek`, but it gives `kEnd` rather than wait for a byte that has not arrived.
  int peek_arrived(std::size_t ahead);
  bool starts_with(std::string_view prefix);

  /// Consumes the byte that `peek()` has just shown.
  char get() {
    const char c = buffer_[next_++];
    if (c == '\n') {
      position_ = {.line = position_.line + 1};
    } else if (!is_space(c)) {
      position_.at_line_start = false;
    } else if (position_.at_line_start) {
      ++position_.indent;
    }
    return c;
  }
  /// Consumes the rest of the line, with its end. The view lasts until the next call of any kind.
  std::string_view get_line();
  /// Consumes white space and byte-order marks. Concatenated files have those in the middle too.
  void skip_space();

  /// Rewinds to `position`. `text` must be everything that was consumed since then.
  void unread(std::string_view text, const Position& position);

 private:
  /// Waits for more bytes. False at the end.
  bool fill();
  void check_lengths(std::string_view chunk);

  std::streambuf* source_;  // null once it has ended or failed
  std::string name_;
  std::string buffer_;
  std::size_t dropped_ = 0;  // the bytes that came before the buffer
  std::size_t next_ = 0;
  std::size_t token_bytes_ = 0, record_bytes_ = 0;
  bool after_cr_ = false;
  Position position_;
};

}  // namespace copse::detail
