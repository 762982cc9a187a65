#include <fstream>
#include <utility>

#include <copse/tree_reader.h>

#include "io/input.h"
#include "io/record.h"
#include "io/splitter.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::fail;

namespace {

Tree parse(const detail::Record& record, TreeFormat format) {
  if (!record.problem.empty()) fail(record.where(), "{}", record.problem);
  if (const auto offset = detail::find_invalid_utf8(record.text)) {
    fail(record.where(*offset), "found byte 0x{:02X}, expected UTF-8 text",
         static_cast<unsigned char>(record.text[*offset]));
  }
  if (format == TreeFormat::conllu) return parse_conllu(record);
  return format == TreeFormat::jsonl ? parse_json(record) : parse_brackets(record);
}

}  // namespace

class TreeReader::State {
 public:
  State(const std::filesystem::path& path, ReadOptions options)
      : file_(detail::open_file(path)),
        splitter_(file_, path.string(), options.format),
        on_invalid_(std::move(options.on_invalid)) {}
  State(std::istream& stream, std::string name, ReadOptions options)
      : splitter_(stream, std::move(name), options.format),
        on_invalid_(std::move(options.on_invalid)) {}

  std::optional<Tree> next() {
    while (const auto record = splitter_.next()) {
      try {
        Tree tree = parse(*record, splitter_.format());
        line_ = record->line;
        return tree;
      } catch (const Error& error) {
        if (!on_invalid_) throw;
        on_invalid_(error);
      }
    }
    return std::nullopt;
  }

  std::string location() const {
    return line_ ? detail::location(splitter_.name(), *line_) : splitter_.name();
  }

 private:
  std::ifstream file_;  // unused when the caller brings a stream
  detail::Splitter splitter_;
  std::function<void(const Error&)> on_invalid_;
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
