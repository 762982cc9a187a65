#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <streambuf>

namespace copse::detail {

/// Opens a file for reading bytes, or throws with the reason.
std::ifstream open_file(const std::filesystem::path& path);

/// The same for a text file, which may be gzipped unless it is a pipe or a device.
std::unique_ptr<std::streambuf> open_text_file(const std::filesystem::path& path);

}  // namespace copse::detail
