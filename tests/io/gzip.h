#pragma once

#include <zlib.h>

#include "tests/support/files.h"

namespace copse {

/// Like `write_file`, but it compresses the bytes.
inline std::filesystem::path write_gzipped(const std::filesystem::path& path,
                                           std::string_view bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  if (gzclose(file) != Z_OK) throw std::runtime_error("cannot write " + path.string());
  return path;
}

}  // namespace copse
