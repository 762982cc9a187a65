#pragma once

#include <stdexcept>
#include <string>

#include <copse/shape.h>

#include "runtime/ir/code.h"

namespace copse::detail {

/// What a device throws when an op cannot take the values in one of its rows. The scheduler turns
/// it into an `Error` that names the user's op and the sample.
struct RowRefused : std::runtime_error {
  RowRefused(ValueId refusing, std::size_t refused, const std::string& reason)
      : std::runtime_error(reason), value(refusing), row(narrow(refused)) {}

  ValueId value;
  std::uint32_t row;
};

inline std::string describe_bad_index(Index index, Index extent) {
  return "index " + std::to_string(index) + " is outside an axis of extent " +
         std::to_string(extent);
}

/// The refusal of a gather or a scatter.
inline RowRefused bad_index(const Code& code, ValueId id, std::size_t row, Index index) {
  return {id, row, describe_bad_index(index, code.dims(code[id], row).axis().extent)};
}

}  // namespace copse::detail
