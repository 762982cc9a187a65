#pragma once

#include <copse/executor.h>

namespace copse::detail {

/// The part of `ExecutorOptions` that the passes follow.
struct PassOptions {
  Policy policy = Policy::automatic;
  bool fusion = true;
  bool dedup = true;
  /// Keep every value, and the node of each of its rows, so that they can be checked afterwards.
  bool keeps_all = false;
  bool fuses_products = false;  ///< See `DeviceContext`.
};

}  // namespace copse::detail
