#include "devices/cpu/portable/moves.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/ir/dropout_mask.h"
#include "runtime/ir/scalar_maths.h"
#include "runtime/ir/strides.h"

namespace copse::detail {
namespace {

template <Element T>
void add_to(T& total, T term) {
  total = apply(Op::add, total, term);
}

/// Calls `visit(position among the picked, position in the whole)`.
template <class Visit>
void pick(const Dims& dims, std::span<const Index> indices, const Visit& visit) {
  const bool per_element = indices.size() != dims.count;
  std::size_t picked = 0;
  for (std::size_t outer = 0; outer < dims.m; ++outer) {
    for (std::size_t j = 0; j < dims.count; ++j) {
      for (std::size_t inner = 0; inner < dims.n; ++inner, ++picked) {
        visit(picked, (outer * dims.k + indices[per_element ? picked : j]) * dims.n + inner);
      }
    }
  }
}

/// `pairs(visit)` pairs each of the `count` positions of a part with one of a whole. Without `adds`
/// it copies from the whole `x` to the part `out`, and with it sums from the part `x` into the
/// whole.
template <class Pairs>
void transfer(DType dtype, bool adds, std::size_t count, const Pairs& pairs, const float* x,
              std::span<float> out) {
  constexpr std::size_t kMostFloatTerms = 64;  // Per total, on average.
  if (adds && dtype == DType::float32 && count > kMostFloatTerms * out.size()) {
    std::vector<double> totals(out.size());
    pairs([&](std::size_t part, std::size_t whole) { totals[whole] += x[part]; });
    std::ranges::transform(totals, out.begin(),
                           [](double total) { return static_cast<float>(total); });
    return;
  }
  with_element(dtype, [&]<class T>(T) {
    const T* from = elements<T>(x);
    T* to = elements<T>(out.data());
    if (adds) {
      std::fill_n(to, out.size_bytes() / sizeof(T), T{0});
      pairs([&](std::size_t part, std::size_t whole) { add_to(to[whole], from[part]); });
    } else {
      pairs([&](std::size_t part, std::size_t whole) { to[part] = from[whole]; });
    }
  });
}

}  // namespace

void fill_row(const std::uint32_t* pattern, std::span<float> out) {
  std::size_t i = 0;
  for (; i + 2 <= out.size(); i += 2) std::memcpy(&out[i], pattern, 2 * sizeof(float));
  if (i < out.size()) std::memcpy(&out[i], pattern, sizeof(float));
}

void draw_dropout_mask(const std::uint32_t* data, std::span<float> out) {
  const MaskDraws draws(data);
  const std::uint32_t whole = narrow(out.size() / MaskDraws::kBlock);
  float* to = out.data();
  for (std::uint32_t i = 0; i < whole; ++i) to = std::ranges::copy(draws.block(i), to).out;
  std::copy_n(draws.block(whole).begin(), out.size() % MaskDraws::kBlock, to);
}

void expand_row(const Attributes& attributes, const float* x, std::span<float> out) {
  with_element(attributes.dtype, [&]<class T>(T) {
    T* to = elements<T>(out.data());
    for (std::size_t run = 0; run < attributes.dims.m; ++run) {
      to = std::fill_n(to, attributes.dims.k, T{elements<T>(x)[run]});
    }
  });
}

void stride_row(const Instruction& instruction, const std::uint32_t* strides, const float* x,
                std::span<float> out) {
  const Strides walked = Strides::from(strides);
  const auto pairs = [&](const auto& visit) { walked.walk(visit); };
  transfer(instruction.attributes.dtype, instruction.op == Op::add_strided, walked.size(), pairs, x,
           out);
}

std::optional<Index> index_row(const Instruction& instruction, const float* x,
                               std::span<const Index> indices, std::span<float> out) {
  const Dims& dims = instruction.attributes.dims;
  for (const Index index : indices) {
    if (index < 0 || index >= dims.k) return index;
  }
  const auto pairs = [&](const auto& visit) { pick(dims, indices, visit); };
  transfer(instruction.attributes.dtype, instruction.op == Op::scatter,
           std::size_t{dims.m} * dims.count * dims.n, pairs, x, out);
  return std::nullopt;
}

}  // namespace copse::detail
