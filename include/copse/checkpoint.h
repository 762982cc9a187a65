#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include <copse/tensor.h>

namespace copse {

/// The contents of a safetensors file.
struct Checkpoint {
  TensorMap tensors;
  std::map<std::string, std::string> metadata;

  /// Adds or replaces tensors, with `prefix` before each name.
  void add(std::string_view prefix, const TensorMap& group);
  /// A copy of the tensors whose names start with `prefix`, named without it.
  TensorMap group(std::string_view prefix) const;
};

/// Writes safetensors, each tensor in its own dtype; equal checkpoints give equal bytes. The file
/// is replaced atomically, so a failure leaves the old one intact. Symbolic links are followed and
/// permissions are kept.
void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// Throws if `save_checkpoint` could not create `path` now, so that a program can fail before a
/// long run rather than after it. Leaves nothing behind.
void check_writable(const std::filesystem::path& path);

/// Reads safetensors, widening F16 and BF16 to float32 and all integers to int64. A tied weight
/// appears under each of its names. Throws on other floats and on a damaged file. Tensors whose
/// names start with `skipped_prefix` are left out, whatever their dtype.
Checkpoint load_checkpoint(const std::filesystem::path& path, std::string_view skipped_prefix = {});

}  // namespace copse
