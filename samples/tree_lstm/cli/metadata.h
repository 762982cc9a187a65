#pragma once

#include <string>

#include <copse/checkpoint.h>

#include "samples/tree_lstm/cli/errors.h"

namespace tree_lstm {

/// A checkpoint's text for `key`. Throws if it has none.
inline const std::string& metadata(const copse::Checkpoint& checkpoint, const std::string& key) {
  const auto found = checkpoint.metadata.find(key);
  if (found == checkpoint.metadata.end()) {
    throw copse::Error(
        fmt::format("found no '{}' in the metadata, expected a tree-LSTM checkpoint", key));
  }
  return found->second;
}

/// Parses the text for `key` with `allowed`, a `Range` or `Choices`. Throws if that refuses it.
template <class Allowed>
auto metadata(const copse::Checkpoint& checkpoint, const std::string& key, const Allowed& allowed) {
  const std::string& text = metadata(checkpoint, key);
  const auto value = allowed.parse(text);
  if (!value) fail(key, "{}", allowed.error_message(text));
  return *value;
}

}  // namespace tree_lstm
