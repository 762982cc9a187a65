#include "runtime/tensors/half.h"

#include <Eigen/Core>

namespace copse::detail {

float round_to_half(float x) { return static_cast<float>(Eigen::half(x)); }

std::uint16_t half_bits(float x, DType dtype) {
  using Eigen::numext::bit_cast;
  return dtype == DType::float16 ? bit_cast<std::uint16_t>(Eigen::half(x))
                                 : bit_cast<std::uint16_t>(Eigen::bfloat16(x));
}

float half_value(std::uint16_t bits, DType dtype) {
  using Eigen::numext::bit_cast;
  return dtype == DType::float16 ? static_cast<float>(bit_cast<Eigen::half>(bits))
                                 : static_cast<float>(bit_cast<Eigen::bfloat16>(bits));
}

}  // namespace copse::detail
