#include "devices/cpu/portable/moves.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/ir/dropout_mask.h"
#include "runtime/ir/long_sums.h"
#include "runtime/ir/scalar_maths.h"
#include "runtime/support/id.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cpu {
namespace {

template <Element T>
void add_to(T& total, T term) {
  total = apply(ElementFunction::add, total, term);
}

/// Calls `visit(position among the picked, position in the whole)`.
template <class Visit>
void pick(const AxisDims& dims, std::span<const Index> indices, const Visit& visit) {
  const bool per_element = indices.size() != dims.picked;
  std::size_t picked = 0;
  for (std::size_t outer = 0; outer < dims.outer; ++outer) {
    for (std::size_t j = 0; j < dims.picked; ++j) {
      for (std::size_t inner = 0; inner < dims.inner; ++inner, ++picked) {
        visit(picked,
              (outer * dims.extent + indices[per_element ? picked : j]) * dims.inner + inner);
      }
    }
  }
}

/// `pairs(visit)` pairs each position of a part with one of a whole. Without `adds` it copies from
/// the whole `x` to the part `out`, and with it sums from the part `x` into the whole.
template <class Pairs>
void transfer(DType dtype, bool adds, bool long_sums, const Pairs& pairs, const float* x,
              std::span<float> out) {
  if (adds && long_sums) {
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
    for (std::size_t run = 0; run < attributes.dims.runs().count; ++run) {
      to = std::fill_n(to, attributes.dims.runs().length, T{elements<T>(x)[run]});
    }
  });
}

void stride_row(bool adds, DType dtype, const std::uint32_t* strides, const float* x,
                std::span<float> out) {
  const Strides walked = Strides::from(strides);
  const auto pairs = [&](const auto& visit) { walked.walk(visit); };
  transfer(dtype, adds, has_long_sums(dtype, walked), pairs, x, out);
}

void index_row(bool adds, const Attributes& attributes, std::span<const Index> indices,
               const float* x, std::span<float> out) {
  const AxisDims dims = attributes.dims.axis();
  const auto pairs = [&](const auto& visit) { pick(dims, indices, visit); };
  transfer(attributes.dtype, adds, has_long_sums(attributes.dtype, dims), pairs, x, out);
}

}  // namespace copse::detail::cpu
