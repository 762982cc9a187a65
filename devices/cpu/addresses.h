#pragma once

// Turns the refs and operands of a plan into host addresses.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "devices/cpu/kernels.h"
#include "devices/device.h"
#include "runtime/support/buffer.h"

namespace copse::detail::cpu {

/// The addresses that belong to one instruction.
struct Location {
  /// How a row of its value is found.
  enum class Rows : std::uint8_t {
    strided,  ///< Each is `stride` floats after the last, from `base` on.
    ragged,   ///< Each follows the last, from `base` on.
    listed,   ///< Each is a `StoredValue`, with an address of its own.
    scratch,  ///< Those of the present `Block` are `stride` floats apart in its scratch.
    strip,    ///< Likewise in its strips.
  };

  bool is_uneven() const { return rows == Rows::ragged || rows == Rows::listed; }

  float* base = nullptr;
  std::size_t stride = 0;
  Rows rows = Rows::strided;
  bool backwards = false;          ///< Whether its product starts with the last panel.
  std::size_t scratch_offset = 0;  ///< See `Placement::offset`.
  ParameterState* parameter = nullptr;
  const float* panels = nullptr;  ///< Its packed weight.
};

inline float* host_floats(DeviceAddress address) {
  return reinterpret_cast<float*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// What one thread needs while it runs a tile.
struct ThreadScratch {
  Buffer floats;
  Buffer factors;  ///< A product's rounded input. A program around it has `floats`.
  std::vector<const float*> pointers;
  FlatArray<float*> cell_pointers;
  std::vector<InputPart> parts;
};

/// Some consecutive rows or columns.
struct Range {
  /// A tile's part of `size` things, cut at multiples of `unit`.
  static Range share(std::size_t size, std::size_t unit, Tile tile) {
    const std::size_t units = divide_up(size, unit);
    const auto edge = [&](std::size_t i) { return std::min(size, units * i / tile.count * unit); };
    return {edge(tile.index), edge(tile.index + 1)};
  }
  std::size_t size() const { return last - first; }

  std::size_t first, last;
};

/// Memory with `capacity` rows of each of a program's values, from `first_row` on.
struct Window {
  float* floats = nullptr;
  std::size_t capacity = 0, first_row = 0;
  std::size_t width = 0;  ///< Of one row's share of it.
};

/// The rows that a step is working on.
struct Block {
  static constexpr std::size_t kMostRows = 64;  ///< That cheap ops take at a time.

  Block only(std::size_t row) const { return {{row, row + 1}, scratch, strips}; }

  Range rows;
  Window scratch, strips;
};

template <class Float>
using BlockPointers = std::array<Float*, Block::kMostRows>;

/// Writes the addresses of some rows that are `stride` floats apart.
template <class Float>
[[gnu::always_inline]] inline void list_spaced(float* first, std::size_t stride, std::size_t count,
                                               Float** pointers) {
  // Most lists are too short to repay a vectorised loop's preamble, so this has none.
  using Pair [[gnu::vector_size(2 * sizeof(std::uintptr_t))]] = std::uintptr_t;
  const std::uintptr_t step = stride * sizeof(float);
  if (count % 2 != 0) *pointers++ = std::exchange(first, first + stride);
  Pair pair = Pair{0, step} + reinterpret_cast<std::uintptr_t>(first);
  for (Float** const end = pointers + count / 2 * 2; pointers != end; pointers += 2) {
    std::memcpy(static_cast<void*>(pointers), &pair, sizeof pair);
    pair += 2 * step;
  }
}

class Addresses {
 public:
  Addresses(const Code& code, const IdVector<ValueId, Location>& locations,
            std::span<const StoredValue> stored = {})
      : code_(code), locations_(locations), stored_(stored.data()) {}

  const Location& operator[](ValueId id) const { return locations_[id]; }

  float* of(Ref ref, const Block& block = {}) const {
    const Location& location = locations_[ref.value];
    if (location.rows == Location::Rows::strided) [[likely]] {
      return location.base + ref.row * location.stride + ref.column;
    }
    if (location.is_uneven()) return of_uneven(location, ref);
    const Window& window = location.rows == Location::Rows::strip ? block.strips : block.scratch;
    return window.floats + location.scratch_offset * window.capacity +
           (ref.row - window.first_row) * location.stride + ref.column;
  }
  /// What the block's first row reads.
  float* of(const Operand& operand, const Block& block) const {
    return of(code_.ref(operand, narrow(block.rows.first)), block);
  }

  /// Writes the address that each row of the block reads.
  template <class Float>
  [[gnu::always_inline]] void list(const Operand& operand, const Block& block,
                                   Float** pointers) const {
    const std::uint32_t first = narrow(block.rows.first);
    const std::uint32_t count = narrow(block.rows.size());
    const bool is_view = operand.kind == Operand::Kind::view;
    if (operand.kind == Operand::Kind::gather) {
      return list(operand, code_.index_list(operand, first, count), pointers);
    }
    if (is_view && locations_[operand.first.value].is_uneven()) {
      for (std::uint32_t i = 0; i < count; ++i) pointers[i] = of(code_.ref(operand, first + i));
      return;
    }
    list_spaced(of(operand, block), is_view ? locations_[operand.first.value].stride : 0, count,
                pointers);
  }

  /// Writes the address of each of some refs that an operand lists. Those are never in scratch.
  template <class Float>
  void list(const Operand& operand, std::span<const Ref> refs, Float** pointers) const {
    const std::uint32_t shift = operand.first.column;
    const ValueId sole = operand.listed_value;
    if (sole == kNone || locations_[sole].rows != Location::Rows::strided) {
      const Location* const all = locations_.data();
      for (const Ref& ref : refs) {
        const Location& location = all[ref.value.index()];
        if (location.rows == Location::Rows::strided) [[likely]] {
          *pointers++ = location.base + shift + ref.row * location.stride + ref.column;
        } else {
          *pointers++ = of_uneven(location, ref) + shift;
        }
      }
      return;
    }
    Float* const base = locations_[sole].base + shift;
    const std::size_t stride = locations_[sole].stride;
    for (const Ref& ref : refs) *pointers++ = base + ref.row * stride + ref.column;
  }

  /// Whether an operand reads what exists only inside the running step.
  bool is_within_step(const Operand& operand) const {
    return operand.kind == Operand::Kind::view &&
           locations_[operand.first.value].rows >= Location::Rows::scratch;
  }
  /// Whether the rows that an operand reads lie end to end.
  bool contiguous(const Operand& operand) const {
    if (operand.kind != Operand::Kind::view) return false;
    const Location& location = locations_[operand.first.value];
    return location.stride == operand.width && !location.is_uneven();
  }

 private:
  float* of_uneven(const Location& location, Ref ref) const {
    if (location.rows == Location::Rows::ragged) return location.base + code_.offset(ref);
    return host_floats(stored_[ref.row].address) + ref.column;
  }

  const Code& code_;
  const IdVector<ValueId, Location>& locations_;
  const StoredValue* stored_;
};

}  // namespace copse::detail::cpu
