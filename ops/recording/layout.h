#pragma once

#include "ops/recording/record.h"
#include "runtime/ir/strides.h"

namespace copse::detail {

/// Where each element of a tensor lies in another, which is row-major.
struct Layout {
  /// The layout of a whole tensor in itself.
  explicit Layout(const Shape& shape);

  /// The walk over those elements. It joins neighbouring axes that step evenly, so that its
  /// innermost run is as long as can be.
  Strides strides() const;
  bool operator==(const Layout&) const = default;

  Index offset = 0;
  Extents extents;
  Extents steps;
};

/// The layout of `x` broadcast to `shape`, in which -1 keeps an extent. Throws if it does not
/// broadcast.
Layout broadcast_layout(const Argument& x, const IndexList& shape);

/// The elements of `x` that `layout` picks. If those are all of them in order, it copies nothing.
/// `ragged` says that the result's shape may differ between samples, even if that of `x` does not.
Expr take(const Argument& x, const Layout& layout, bool ragged = false);
/// Zeros of shape `whole`, with the elements of `x` added where `layout` puts them.
Expr place(const Argument& x, const Layout& layout, const Shape& whole);
/// `x` in a shape of the same size.
Expr reinterpret(const Argument& x, const Shape& shape);
/// The floats from `offset` on, of a fixed value or of each of its rows.
Expr record_slice(const Argument& x, ValueType result, std::uint32_t offset);

}  // namespace copse::detail
