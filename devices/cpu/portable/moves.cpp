#include "devices/cpu/portable/moves.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/ir/long_sums.h"
#include "runtime/ir/scalar_maths.h"
#include "runtime/tensors/elements.h"

namespace copse::detail::cpu {
namespace {

/// Pairs `length` consecutive elements of a part with elements of a whole that are `step` apart.
struct Stretch {
  std::size_t part, whole, length, step;
};

template <class Total, Element T>
void add_stretch(const Stretch& stretch, const T* part, Total* whole) {
  const auto [first, start, length, step] = stretch;
  const auto add = [&](std::size_t i, Total& total) {
    total = apply(ElementFunction::add, total, Total{part[first + i]});
  };
  if (step == 1) {  // A loop of its own, which is vectorised.
    for (std::size_t i = 0; i < length; ++i) add(i, whole[start + i]);
  } else {
    for (std::size_t i = 0; i < length; ++i) add(i, whole[start + i * step]);
  }
}

template <Element T>
void copy_stretch(const Stretch& stretch, const T* whole, T* part) {
  const auto [first, start, length, step] = stretch;
  if (step == 1 && length > 1) {
    std::copy_n(whole + start, length, part + first);
  } else {
    for (std::size_t i = 0; i < length; ++i) part[first + i] = whole[start + i * step];
  }
}

/// `stretches(visit)` covers a part with stretches. Without `adds` it copies from the whole `x` to
/// the part `out`, and with it sums from the part `x` into the whole.
template <class Stretches>
void transfer(DType dtype, bool adds, bool long_sums, const Stretches& stretches, const float* x,
              std::span<float> out) {
  if (adds && long_sums) {
    std::vector<double> totals(out.size());
    stretches([&](const Stretch& stretch) { add_stretch(stretch, x, totals.data()); });
    std::ranges::transform(totals, out.begin(),
                           [](double total) { return static_cast<float>(total); });
    return;
  }
  with_element(dtype, [&]<class T>(T) {
    const T* from = elements<T>(x);
    T* to = elements<T>(out.data());
    if (adds) {
      std::fill_n(to, out.size_bytes() / sizeof(T), T{0});
      stretches([&](const Stretch& stretch) { add_stretch(stretch, from, to); });
    } else {
      stretches([&](const Stretch& stretch) { copy_stretch(stretch, from, to); });
    }
  });
}

/// Whether a walk's two inner axes are those of a transposed matrix.
bool transposes(const Strides& strides) {
  return strides.steps[0] > 1 && strides.steps[1] == 1 && strides.extents[1] > 1;
}

}  // namespace

void fill_row(const std::uint32_t* pattern, std::span<float> out) {
  if (pattern[0] == pattern[1]) return std::fill(out.begin(), out.end(), number_in<float>(pattern));
  std::fill_n(elements<Index>(out.data()), out.size() / 2, number_in<Index>(pattern));
}

void stride_row(bool adds, DType dtype, const std::uint32_t* strides, const float* x,
                std::span<float> out) {
  const Strides walk = Strides::from(strides);
  const std::size_t length = walk.extents[0], step = walk.steps[0];
  if (!adds && !is_wide(dtype) && transposes(walk)) {
    return walk.walk_from_axis(2, [&](std::size_t position, std::size_t element) {
      transpose_matrix(x + element, step, length, walk.extents[1], &out[position], length);
    });
  }
  const auto stretches = [&](const auto& visit) {
    walk.walk_from_axis(1, [&](std::size_t position, std::size_t element) {
      visit(Stretch{position, element, length, step});
    });
  };
  transfer(dtype, adds, has_long_sums(dtype, walk), stretches, x, out);
}

void index_row(bool adds, DType dtype, const AxisDims& dims, std::span<const Index> indices,
               const float* x, std::span<float> out) {
  const bool per_element = indices.size() != dims.picked;
  const std::size_t length = per_element ? 1 : dims.inner;
  const auto stretches = [&](const auto& visit) {
    std::size_t picked = 0;
    for (std::size_t outer = 0; outer < dims.outer; ++outer) {
      for (std::size_t j = 0; j < dims.picked; ++j) {
        for (std::size_t inner = 0; inner < dims.inner; inner += length, picked += length) {
          const std::size_t line = outer * dims.extent + indices[per_element ? picked : j];
          visit(Stretch{picked, line * dims.inner + inner, length, 1});
        }
      }
    }
  };
  transfer(dtype, adds, has_long_sums(dtype, dims), stretches, x, out);
}

// It goes by squares of four, which are transposed in vector registers.
void transpose_matrix(const float* from, std::size_t from_stride, std::size_t rows,
                      std::size_t columns, float* to, std::size_t to_stride) {
  using Four [[gnu::vector_size(4 * sizeof(float))]] = float;
  std::size_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    const float* top = from + row * from_stride;
    const auto load = [&](std::size_t i, std::size_t column) {
      Four four;
      std::memcpy(&four, top + i * from_stride + column, sizeof four);
      return four;
    };
    const auto store = [&](std::size_t column, Four four) {
      std::memcpy(to + column * to_stride + row, &four, sizeof four);
    };
    std::size_t k = 0;
    for (; k + 4 <= columns; k += 4) {
      const Four a = load(0, k), b = load(1, k), c = load(2, k), d = load(3, k);
      for (std::size_t i = 0; i < 4; ++i) store(k + i, Four{a[i], b[i], c[i], d[i]});
    }
    for (; k < columns; ++k) {
      store(k,
            Four{top[k], top[from_stride + k], top[2 * from_stride + k], top[3 * from_stride + k]});
    }
  }
  for (; row < rows; ++row) {
    for (std::size_t k = 0; k < columns; ++k) to[k * to_stride + row] = from[row * from_stride + k];
  }
}

}  // namespace copse::detail::cpu
