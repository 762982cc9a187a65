#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace bench {

/// A parameter's first values in row-major order, by a formula that `pytorch/layers.py` repeats.
/// They are large enough for a mistake anywhere in a model to show in its loss.
std::vector<float> initial_weights(std::string_view name, std::int64_t size,
                                   std::int64_t last_extent);

/// Gives those to each parameter of a Copse model that is not frozen.
template <class ParameterSet>
void set_initial_weights(const ParameterSet& parameters) {
  for (auto parameter : parameters) {
    if (!parameter.requires_grad()) continue;
    const auto& shape = parameter.shape();
    parameter.assign({shape, initial_weights(parameter.name(), shape.size(), shape[-1])});
  }
}

}  // namespace bench
