#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <copse/error.h>
#include <copse/tree.h>

namespace copse {

/// The formats are described in docs/reference/file-formats.md. `automatic` goes by content, not by
/// name.
enum class TreeFormat { automatic, brackets, conllu, jsonl };

/// Which keys of a JSON object make it a node. If a node has several of the keys for its word or
/// its label, the first in the list counts.
struct JsonKeys {
  std::vector<std::string> word{"word"};
  std::vector<std::string> label{"label"};
  /// Each holds a node or an array of nodes. "*" stands for every key that has nodes in its value.
  std::vector<std::string> children{"children"};
};

struct ReadOptions {
  TreeFormat format = TreeFormat::automatic;
  /// If set, receives the error for each bad tree, which is then skipped. Faults of the whole
  /// file, such as a read error or UTF-16, are thrown regardless.
  std::function<void(const Error&)> on_invalid;
  JsonKeys json_keys{};
  /// In a CoNLL sentence with several roots, make the later ones children of the first.
  bool join_roots = false;
  /// In brackets, leave out the Penn Treebank's `-NONE-` leaves, and the nodes left without a word.
  bool drop_traces = false;
};

/// Reads trees one at a time, in memory that does not grow with the length of the input.
class TreeReader {
 public:
  /// The file may be gzipped. Throws if it cannot be opened.
  explicit TreeReader(const std::filesystem::path& path, ReadOptions options = {});
  /// `stream` must outlive the reader, which may take more from it than the trees it has returned.
  /// It need not be seekable. `name` stands for the file in messages.
  TreeReader(std::istream& stream, std::string name, ReadOptions options = {});
  TreeReader(TreeReader&&) noexcept;
  TreeReader& operator=(TreeReader&&) noexcept;
  ~TreeReader();

  /// The next tree, as soon as it is complete, or nothing at the end. A bad tree throws
  /// "FILE:LINE: found X, expected Y", and the next call carries on after it.
  std::optional<Tree> next();

  /// "FILE:LINE" where the tree last returned began. Before the first, just "FILE".
  std::string location() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Reads a whole file.
std::vector<Tree> read_trees(const std::filesystem::path& path, ReadOptions options = {});

}  // namespace copse
