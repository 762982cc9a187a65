#include <Eigen/Core>

#include "runtime/tensors/elements.h"

namespace copse::detail {

float round_to_half(float x) { return static_cast<float>(Eigen::half(x)); }

}  // namespace copse::detail
