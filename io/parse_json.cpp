#include <algorithm>
#include <cmath>
#include <istream>
#include <streambuf>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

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

constexpr std::size_t kUnlisted = SIZE_MAX;

std::size_t rank_in(const std::vector<std::string>& keys, std::string_view key) {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? kUnlisted : found - keys.begin();
}

/// What the value of a key is for: the key's place in each list of `JsonKeys`.
struct Role {
  bool holds_text() const { return word != kUnlisted || label != kUnlisted; }
  bool holds_children() const { return children != kUnlisted; }

  std::size_t word = kUnlisted, label = kUnlisted, children = kUnlisted;
};

/// Builds a tree straight from the parser's events, with no document in between.
class TreeSaxHandler final : public Json::json_sax_t {
 public:
  TreeSaxHandler(const Record& record, const JsonKeys& keys)
      : record_(record),
        keys_(keys),
        searches_all_(rank_in(keys.children, "*") != kUnlisted),
        cursor_(record.text) {}

  Tree parse() {
    std::istream stream(&cursor_);
    Json::sax_parse(stream, this);
    return builder_.finish();
  }

  bool start_object(std::size_t /*size*/) override {
    if (!objects_.empty() && !enter("an object")) return true;
    if (objects_.size() == 1) wraps_ = objects_.back().arrays == 0;
    builder_.open();
    objects_.push_back({.first_key = keys_seen_.size()});
    return true;
  }

  bool end_object() override {
    if (leave_ignored()) return true;
    const std::size_t first_key = objects_.back().first_key;
    const bool is_node = keys_seen_.size() > first_key || builder_.child_count() > 0;
    keys_seen_.resize(first_key);
    objects_.pop_back();
    if (objects_.empty()) {
      close_root(is_node);
    } else if (is_node || objects_.back().role.holds_children()) {
      builder_.close();
    } else {
      builder_.discard();  // The search of all keys has met other data, such as a position.
    }
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (in_list_of_children()) refuse("an array");
    if (enter("an array")) ++objects_.back().arrays;
    return true;
  }

  bool end_array() override {
    if (!leave_ignored()) --objects_.back().arrays;
    return true;
  }

  bool key(std::string& name) override {
    if (ignored_depth_ > 0) return true;
    Object& object = objects_.back();
    object.role = {rank_in(keys_.word, name), rank_in(keys_.label, name),
                   rank_in(keys_.children, name)};
    if (const std::string* listed = listed_key(object.role)) {
      if (std::ranges::count(std::span(keys_seen_).subspan(object.first_key), listed) > 0) {
        fail(where(), "found \"{}\" twice in one node, expected it once", name);
      }
      keys_seen_.push_back(listed);
    } else if (objects_.size() == 1 && unknown_keys_.size() < kMostKeysShown) {
      unknown_keys_.push_back(quote(name));
    }
    return true;
  }

  bool string(std::string& value) override { return store(value, "a string"); }
  bool boolean(bool value) override { return store(value ? "true" : "false", "a boolean"); }
  bool number_integer(number_integer_t value) override { return number(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return number(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const std::string& localised) override {
    // The parser has put the locale's decimal mark into the number.
    std::string spelling = localised;
    const std::size_t mark = spelling.find_first_not_of("0123456789+-eE");
    if (mark != std::string::npos) spelling[mark] = '.';
    // Data frames write the label 3 as 3.0, and it must stay the same class.
    const double value = parse_number<double>(spelling).value_or(0);
    const bool is_integer = value == std::trunc(value) && std::abs(value) < 0x1p53;
    return is_integer ? number_integer(static_cast<number_integer_t>(value)) : number(spelling);
  }

  bool null() override {
    if (in_list_of_children()) refuse("null");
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
  static constexpr std::size_t kMostKeysShown = 8;

  /// An object that is open, and is or may be a node.
  struct Object {
    std::size_t first_key;  ///< In `keys_seen_`.
    Role role;              ///< Of its latest key.
    Index arrays = 0;       ///< How many are open within that key's value.
    Role taken;             ///< The keys that gave it its word and its label.
  };

  /// Null for a key that no list names.
  const std::string* listed_key(const Role& role) const {
    if (role.word != kUnlisted) return &keys_.word[role.word];
    if (role.label != kUnlisted) return &keys_.label[role.label];
    return role.holds_children() ? &keys_.children[role.children] : nullptr;
  }

  bool in_list_of_children() const {
    return ignored_depth_ == 0 && objects_.back().role.holds_children() &&
           objects_.back().arrays > 0;
  }

  /// Begins an object or an array, and returns whether it may be or hold children.
  bool enter(std::string_view kind) {
    const Role& role = objects_.back().role;
    if (ignored_depth_ == 0) {
      if (role.holds_children() || searches_all_) return true;
      if (role.holds_text()) refuse(kind);
    }
    ++ignored_depth_;
    return false;
  }

  bool leave_ignored() {
    if (ignored_depth_ == 0) return false;
    --ignored_depth_;
    return true;
  }

  void close_root(bool is_node) {
    if (!is_node && !unknown_keys_.empty()) {
      fail(record_.where(),
           "found an object with the keys {}, expected a word in '{}', a label in '{}' or children "
           "in '{}'; ReadOptions::json_keys (--word-key, --label-key, --children-key) names others",
           fmt::to_string(fmt::join(unknown_keys_, ", ")), any_of(keys_.word), any_of(keys_.label),
           any_of(keys_.children));
    }
    // An object that only wraps the tree, as in {"Plan": {...}}, is not a node.
    if (wraps_ && builder_.child_count() == 1 && builder_.node() == Tree::Node()) return;
    builder_.close();
  }

  static std::string any_of(const std::vector<std::string>& keys) {
    return fmt::to_string(fmt::join(keys, "' or '"));
  }

  bool number(const std::string& text) { return store(text, "a number"); }

  bool store(std::string_view text, std::string_view kind) {
    if (ignored_depth_ > 0) return true;
    auto& [first_key, role, arrays, taken] = objects_.back();
    if (role.holds_children() && (arrays > 0 || !role.holds_text())) refuse(kind);
    if (arrays > 0) return true;
    if (role.word < taken.word) {
      taken.word = role.word;
      builder_.node().word = text;
    }
    if (role.label < taken.label) {
      taken.label = role.label;
      builder_.node().label = text;
    }
    return true;
  }

  [[noreturn]] void refuse(std::string_view found) const {
    const Role& role = objects_.back().role;
    if (in_list_of_children()) fail(where(), "found {} as a child, expected an object", found);
    fail(where(), "found {} as \"{}\", expected {}", found, *listed_key(role),
         role.holds_children() ? "an array or an object" : "a string or a number");
  }

  std::string where() const { return record_.where(cursor_.offset()); }

  const Record& record_;
  const JsonKeys& keys_;
  const bool searches_all_;  // Whether any key may hold children.
  Cursor cursor_;
  TreeBuilder builder_;
  std::vector<Object> objects_;
  std::vector<const std::string*> keys_seen_;  // The listed keys of all the open objects.
  std::vector<std::string> unknown_keys_;      // The root's first few, in quotes.
  bool wraps_ = false;       // Whether the root's last child was outside an array.
  Index ignored_depth_ = 0;  // How deep the parser is in an unknown key's value.
};

}  // namespace

Tree parse_json(const Record& record, const ReadOptions& options) {
  return TreeSaxHandler(record, options.json_keys).parse();
}

}  // namespace copse::detail
