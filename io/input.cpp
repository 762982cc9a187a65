#include "io/input.h"

#include <algorithm>
#include <utility>

#include "runtime/support/fail.h"

namespace copse::detail {

std::string location(std::string_view file, Index line) { return fmt::format("{}:{}", file, line); }

void Input::begin_text() {
  // Within this many bytes, wide encodings and binary formats have a control byte.
  constexpr std::size_t kSampled = 4;
  std::string start;
  for (int c = peek(); c != kEnd && start.size() < kSampled; c = peek_arrived(start.size())) {
    start += static_cast<char>(c);
  }
  if (std::ranges::any_of(start, [](unsigned char c) { return c < ' ' && !is_space(c); })) {
    source_ = nullptr;
    buffer_.clear();
    fail(location(name_, 1),
         "found the bytes {} at the start, expected UTF-8 text; convert or unpack the file",
         quote(start));
  }
  if (starts_with(kByteOrderMark)) next_ += kByteOrderMark.size();
}

int Input::peek_arrived(std::size_t ahead) {
  while (next_ + ahead >= buffer_.size()) {
    if (source_ == nullptr || source_->in_avail() <= 0 || !fill()) return kEnd;
  }
  return peek(ahead);
}

bool Input::starts_with(std::string_view prefix) {
  for (std::size_t i = 0; i < prefix.size(); ++i) {
    if (peek(i) != static_cast<unsigned char>(prefix[i])) return false;
  }
  return true;
}

std::string_view Input::get_line() {
  std::size_t length = 0;
  while (peek(length) != '\n' && peek(length) != kEnd) {
    length = std::min(buffer_.find('\n', next_ + length), buffer_.size()) - next_;
  }
  const std::string_view line = std::string_view(buffer_).substr(next_, length);
  next_ += length;
  if (next_ < buffer_.size()) get();
  return line;
}

void Input::skip_space() {
  while (true) {
    if (is_space(peek())) {
      get();
    } else if (starts_with(kByteOrderMark)) {
      next_ += kByteOrderMark.size();
    } else {
      return;
    }
  }
}

void Input::unread(std::string_view text, const Position& position) {
  dropped_ = offset() - text.size();
  buffer_.replace(0, std::exchange(next_, 0), text);
  position_ = position;
}

bool Input::fill() {
  if (source_ == nullptr) return false;
  char chunk[8192];
  std::streamsize count = 0;
  try {
    // Wait for one byte, then take only what has arrived with it.
    if (source_->sgetc() != std::streambuf::traits_type::eof()) {
      count = source_->sgetn(chunk, std::clamp(source_->in_avail(), {1}, std::ssize(chunk)));
    }
  } catch (const std::exception& error) {
    source_ = nullptr;
    fail(location(name_, position_.line), "cannot read: {}", error.what());
  }
  if (count == 0) {
    source_ = nullptr;
    return false;
  }

  check_lengths(std::string_view(chunk, count));
  dropped_ += next_;
  buffer_.erase(0, std::exchange(next_, 0));
  for (const char c : std::string_view(chunk, count)) {
    if (c != '\n' || !after_cr_) buffer_ += c == '\r' ? '\n' : c;
    after_cr_ = c == '\r';
  }
  return true;
}

// A chunk is far shorter than `kLongestToken`, so only tokens that span chunks need measuring.
void Input::check_lengths(std::string_view chunk) {
  constexpr std::string_view kSeparators = " \t\n\v\f\r()[]{},";
  const auto refuse = [&](const char* what, std::size_t limit) {
    source_ = nullptr;
    buffer_.erase(next_);
    fail(location(name_, position_.line), "found {} of over {} bytes, which is the limit", what,
         limit);
  };
  const std::size_t first = chunk.find_first_of(kSeparators);
  token_bytes_ += std::min(first, chunk.size());
  if (token_bytes_ > kLongestToken) refuse("a token", kLongestToken);
  if (first < chunk.size()) token_bytes_ = chunk.size() - 1 - chunk.find_last_of(kSeparators);
  record_bytes_ += chunk.size();
  if (record_bytes_ > kLongestRecord) refuse("a tree or line", kLongestRecord);
}

}  // namespace copse::detail
