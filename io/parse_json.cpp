#include <algorithm>
#include <cmath>
#include <istream>
#include <streambuf>
#include <utility>
#include <vector>

#include "io/json.h"
#include "io/record.h"
#include "io/text.h"
#include "io/tree_builder.h"
#include "runtime/support/fail.h"

namespace copse::detail {

namespace {

/// A stream over the text that shows how far the JSON parser has read. Errors need that for their
/// line number, and the parser's SAX events carry no position.
class Cursor : public std::streambuf {
 public:
  explicit Cursor(std::string text) : text_(std::move(text)) {
    setg(text_.data(), text_.data(), text_.data() + text_.size());
  }

  /// The offset of the byte last read.
  std::size_t offset() const { return gptr() - eback() - 1; }

 private:
  std::string text_;
};

/// Builds a tree straight from the parser's events, with no document in between.
class TreeSaxHandler final : public Json::json_sax_t {
 public:
  explicit TreeSaxHandler(const Record& record) : record_(record), cursor_(record.text) {}

  Tree parse() {
    std::istream stream(&cursor_);
    Json::sax_parse(stream, this);
    return builder_.finish();
  }

  bool start_object(std::size_t /*size*/) override {
    if (slot_ == Slot::ignored) return nest(+1);
    if (slot_ != Slot::node) refuse("an object");
    builder_.open();
    keys_seen_.push_back(0);
    return true;
  }

  bool end_object() override {
    if (ignored_depth_ > 0) return nest(-1);
    builder_.close();
    keys_seen_.pop_back();
    slot_ = Slot::node;
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (slot_ == Slot::ignored) return nest(+1);
    if (slot_ != Slot::children) refuse("an array");
    slot_ = Slot::node;
    return true;
  }

  bool end_array() override { return ignored_depth_ == 0 || nest(-1); }

  bool key(std::string& name) override {
    if (ignored_depth_ > 0) return true;
    slot_ = slot_of(name);
    if (slot_ == Slot::ignored) return true;
    const unsigned bit = 1U << static_cast<unsigned>(slot_);
    if ((keys_seen_.back() & bit) != 0) {
      fail(where(), "found \"{}\" twice in one node, expected it once", name);
    }
    keys_seen_.back() |= bit;
    return true;
  }

  bool string(std::string& value) override { return store(std::move(value), "a string"); }
  bool number_integer(number_integer_t value) override { return number(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return number(std::to_string(value)); }
  bool number_float(number_float_t value, const std::string& spelling) override {
    // Data frames write the label 3 as 3.0, and it must stay the same class.
    const bool is_integer = value == std::trunc(value) && std::abs(value) < 0x1p53;
    return is_integer ? number_integer(static_cast<number_integer_t>(value)) : number(spelling);
  }

  bool null() override {
    if (slot_ == Slot::node) refuse("null");
    return true;
  }

  bool boolean(bool value) override {
    if (slot_ != Slot::ignored) refuse(value ? "true" : "false");
    return true;
  }

  bool binary(binary_t& /*value*/) override { return true; }  // never called for JSON text

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    if (position > record_.text.size()) {  // an unclosed tree is reported where it began
      fail(record_.where(), "found invalid JSON ({}), expected a tree", json_reason(error));
    }
    constexpr std::size_t kAround = 12;
    const std::size_t start = position - std::min(position, kAround);
    fail(where(), "found invalid JSON ({}) near {}, expected a tree", json_reason(error),
         quote(trim(std::string_view(record_.text).substr(start, 2 * kAround))));
  }

 private:
  /// What the next value is for.
  enum class Slot { node, word, label, children, ignored };

  static Slot slot_of(std::string_view key) {
    if (key == "word") return Slot::word;
    if (key == "label") return Slot::label;
    return key == "children" ? Slot::children : Slot::ignored;
  }

  bool nest(int step) {
    ignored_depth_ += step;
    return true;
  }

  bool number(std::string text) { return store(std::move(text), "a number"); }

  bool store(std::string text, std::string_view kind) {
    if (slot_ == Slot::ignored) return true;
    if (slot_ != Slot::word && slot_ != Slot::label) refuse(kind);
    (slot_ == Slot::word ? builder_.node().word : builder_.node().label) = std::move(text);
    return true;
  }

  [[noreturn]] void refuse(std::string_view found) const {
    if (slot_ == Slot::node) fail(where(), "found {} as a child, expected an object", found);
    if (slot_ == Slot::children) {
      fail(where(), "found {} as \"children\", expected an array", found);
    }
    fail(where(), "found {} as \"{}\", expected a string or a number", found,
         slot_ == Slot::word ? "word" : "label");
  }

  std::string where() const { return record_.where(cursor_.offset()); }

  const Record& record_;
  Cursor cursor_;
  TreeBuilder builder_;
  std::vector<unsigned> keys_seen_;  // for each open node, a bit per `Slot`, to catch duplicates
  Slot slot_ = Slot::node;
  Index ignored_depth_ = 0;  // how deep the parser is in an unknown key's value
};

}  // namespace

Tree parse_json(const Record& record) { return TreeSaxHandler(record).parse(); }

}  // namespace copse::detail
