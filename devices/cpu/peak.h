#pragma once

#include "devices/cpu/product_kernels.h"

namespace copse::detail::cpu {

/// The flops per second of these kernels on one thread, with all their data in cache. It takes
/// about a millisecond.
double measure_peak(const ProductKernels& kernels);

}  // namespace copse::detail::cpu
