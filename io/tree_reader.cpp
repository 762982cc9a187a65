#include <istream>
#include <utility>

#include <copse/tree_reader.h>

#include "io/input.h"
#include "io/record.h"
#include "io/splitter.h"
#include "io/text.h"
#include "io/text_file.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::fail;

namespace {

Tree parse(const detail::Record& record, TreeFormat format, const ReadOptions& options) {
  if (!record.problem.empty()) fail(record.where(), "{}", record.problem);
  if (const auto offset = detail::find_invalid_utf8(record.text)) {
    fail(record.where(*offset), "found byte 0x{:02X}, expected UTF-8 text",
         static_cast<unsigned char>(record.text[*offset]));
  }
  if (format == TreeFormat::conllu) return parse_conllu(record, options);
  return format == TreeFormat::jsonl ? parse_json(record, options)
                                     : parse_brackets(record, options);
}

}  // namespace

class TreeReader::State {
 public:
  State(const std::filesystem::path& path, ReadOptions options)
      : file_(detail::open_text_file(path)),
        splitter_(file_.get(), path.string(), options.format),
        options_(std::move(options)) {}
  State(std::istream& stream, std::string name, ReadOptions options)
      : splitter_(stream.rdbuf(), std::move(name), options.format), options_(std::move(options)) {
    if (!stream) fail(splitter_.name(), "cannot read: the stream is in a failed state");
  }

  std::optional<Tree> next() {
    while (const auto record = splitter_.next()) {
      try {
        Tree tree = parse(*record, splitter_.format(), options_);
        line_ = record->line;
        return tree;
      } catch (const Error& error) {
        if (!options_.on_invalid) throw;
        options_.on_invalid(error);
      }
    }
    return std::nullopt;
  }

  std::string location() const {
    return line_ ? detail::location(splitter_.name(), *line_) : splitter_.name();
  }

 private:
  std::unique_ptr<std::streambuf> file_;  // null when the caller brings a stream
  detail::Splitter splitter_;
  ReadOptions options_;
  std::optional<Index> line_;
};

TreeReader::TreeReader(const std::filesystem::path& path, ReadOptions options)
    : state_(std::make_unique<State>(path, std::move(options))) {}

TreeReader::TreeReader(std::istream& stream, std::string name, ReadOptions options)
    : state_(std::make_unique<State>(stream, std::move(name), std::move(options))) {}

TreeReader::TreeReader(TreeReader&&) noexcept = default;
TreeReader& TreeReader::operator=(TreeReader&&) noexcept = default;
TreeReader::~TreeReader() = default;

std::optional<Tree> TreeReader::next() { return state_->next(); }

std::string TreeReader::location() const { return state_->location(); }

std::vector<Tree> read_trees(const std::filesystem::path& path, ReadOptions options) {
  TreeReader reader(path, std::move(options));
  std::vector<Tree> trees;
  while (auto tree = reader.next()) trees.push_back(std::move(*tree));
  return trees;
}

}  // namespace copse
