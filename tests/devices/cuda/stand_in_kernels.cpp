#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "devices/cuda/kernels/kernel_bodies.h"
#include "tests/devices/cuda/stand_in.h"

namespace copse::stand_in {
namespace {

using namespace detail::cuda;

struct HostBlock {
  std::uint32_t index, threads;
  std::byte* shared;
  std::mt19937& random;

  /// An odd step reaches each of a power of two of threads once.
  template <class Body>
  void each(const Body& body) const {
    const auto start = static_cast<std::uint32_t>(random());
    const std::uint32_t step = start >> 16U | 1U;
    for (std::uint32_t i = 0; i < threads; ++i) body((start + i * step) & (threads - 1));
  }
  static bool claim(std::uint32_t& flag) { return std::exchange(flag, 1) == 0; }
};

template <class T>
T& element(const Gemm::Matrix& matrix, Index n, Index row, Index column) {
  if (matrix.transposed) std::swap(row, column);
  return at<T>(matrix.first)[n * matrix.stride + column * matrix.leading + row];
}

/// A `Factor` of 16 bits is a bfloat16.
template <class Real, class Factor = Real>
void multiply_as(const Gemm& gemm, bool tf32) {
  const auto factor = [&](Factor x) -> double {
    if constexpr (std::is_integral_v<Factor>) return std::bit_cast<float>(std::uint32_t{x} << 16U);
    if (!tf32) return x;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(static_cast<float>(x)) + 0x1000U) &
                                ~0x1FFFU);
  };
  std::vector<double> rows(gemm.m * gemm.k), column(gemm.k);
  for (Index n = 0; n < gemm.count; ++n) {
    for (Index i = 0; i < std::ssize(rows); ++i) {
      rows[i] = factor(element<Factor>(gemm.a, n, i / gemm.k, i % gemm.k));
    }
    for (Index j = 0; j < gemm.n; ++j) {
      for (Index k = 0; k < gemm.k; ++k) column[k] = factor(element<Factor>(gemm.b, n, k, j));
      for (Index i = 0; i < gemm.m; ++i) {
        Real& sum = element<Real>(gemm.c, n, i, j);
        sum = static_cast<Real>(std::transform_reduce(column.begin(), column.end(),
                                                      rows.begin() + i * gemm.k,
                                                      gemm.accumulates ? double{sum} : 0));
      }
    }
  }
}

}  // namespace

void run_kernel(const Launch& launch, std::mt19937& random) {
  constexpr std::array kBodies{
      run_block<Kernel::lean_program, HostBlock>,  run_block<Kernel::full_program, HostBlock>,
      run_block<Kernel::partial_norms, HostBlock>, run_block<Kernel::total_norms, HostBlock>,
      run_block<Kernel::update, HostBlock>,        run_block<Kernel::round_weight, HostBlock>,
      run_block<Kernel::copy_pieces, HostBlock>};
  static_assert(kBodies.size() == kKernelNames.size());
  std::vector<std::uint32_t> blocks(launch.blocks);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::ranges::shuffle(blocks, random);
  std::vector<std::byte> shared(launch.shared_bytes);
  for (const std::uint32_t index : blocks) {
    std::ranges::fill(shared, std::byte{0xFF});
    kBodies[static_cast<std::size_t>(launch.kernel)]({index, launch.threads, shared.data(), random},
                                                     launch.description);
  }
}

void run_gemm(const Gemm& gemm, bool tf32) {
  if (gemm.dtype == DType::bfloat16) return multiply_as<float, std::uint16_t>(gemm, false);
  gemm.dtype == DType::float64 ? multiply_as<double>(gemm, false) : multiply_as<float>(gemm, tf32);
}

}  // namespace copse::stand_in
