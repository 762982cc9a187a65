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
};

/// Writes float32 safetensors; equal checkpoints give equal bytes. The file is replaced atomically,
/// so a failure leaves the old one intact. Symbolic links are followed and permissions are kept.
void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// Throws if `save_checkpoint` could not create `path` now, so that a program can fail before a
/// long run rather than after it. Leaves nothing behind.
void check_writable(const std::filesystem::path& path);

/// Reads safetensors, converting F16, BF16 and F64 to float32. Throws on any other dtype, and on
/// a damaged file. Tensors whose names start with `skipped_prefix` are left out, whatever their
/// dtype.
Checkpoint load_checkpoint(const std::filesystem::path& path, std::string_view skipped_prefix = {});

}  // namespace copse
