#pragma once

#include <algorithm>

#include "devices/device.h"

namespace copse::detail {

/// Copies out elements of a kept or stored value, an input or a parameter. The last two are read on
/// the host, whatever the device.
inline void read_value(const Code& code, const Bindings& bindings, DeviceContext& context, Ref from,
                       std::span<std::byte> bytes) {
  const Instruction& value = code[from.value];
  if (!is_view(value.op)) return context.read(code, from, bytes);
  if (value.op == Op::stored) {
    return context.read_at(bindings.stored[from.row].address + from.column * sizeof(float), bytes);
  }
  const float* first = bindings.host_memory(value) + code.offset(from);
  std::copy_n(reinterpret_cast<const std::byte*>(first), bytes.size(), bytes.data());
}

}  // namespace copse::detail
