#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace bench {

/// A parameter's first values in row-major order, by a formula that `pytorch/layers.py` repeats.
/// They are large enough for a mistake anywhere in a model to show in its loss.
std::vector<float> initial_weights(std::string_view name, std::int64_t size,
                                   std::int64_t last_extent);

}  // namespace bench
