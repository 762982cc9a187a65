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

/// The formats are described in docs/file-formats.md. `automatic` goes by content, not by name.
enum class TreeFormat { automatic, brackets, conllu, jsonl };

struct ReadOptions {
  TreeFormat format = TreeFormat::automatic;
  /// If set, receives the error for each bad tree, which is then skipped. Faults of the whole
  /// file, such as a read error or UTF-16, are thrown regardless.
  std::function<void(const Error&)> on_invalid;
};

/// Reads trees one at a time, in memory that does not grow with the length of the input.
class TreeReader {
 public:
  /// Throws if the file cannot be opened.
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
