// Sums and maxima over lists of rows.

/// Combines one or more terms from left to right, for `width` floats from `column` on. Those end
/// within the last of `Vectors` vectors, which stay in registers throughout.
template <std::size_t Vectors, class Combine>
HWY_INLINE void fold_strip(std::span<const float* const> terms, std::size_t column,
                           std::size_t width, const Combine& combine, float* out) {
  Vector folded[Vectors];
  unrolled<Vectors>([&](std::size_t v) COPSE_LAMBDA {
    folded[v] = load_part<Vectors>(terms.front() + column, v, width);
  });
  for (const float* term : terms.subspan(1)) {
    unrolled<Vectors>([&](std::size_t v) COPSE_LAMBDA {
      folded[v] = combine(folded[v], load_part<Vectors>(term + column, v, width));
    });
  }
  unrolled<Vectors>([&](std::size_t v)
                        COPSE_LAMBDA { store_part<Vectors>(folded[v], out, v, width); });
}

constexpr std::size_t kStripVectors = 8, kStripWidth = kStripVectors * kLanes;

/// Calls `visit(column, width, vectors)` for each strip of a row. The last is a constant.
template <class Visit>
HWY_INLINE void for_strips_of_row(std::size_t width, const Visit& visit) {
  for (std::size_t column = 0; column < width; column += kStripWidth) {
    const std::size_t own = std::min(kStripWidth, width - column);
    with_constant<kStripVectors>(divide_up(own, kLanes),
                                 [&](auto vectors) COPSE_LAMBDA { visit(column, own, vectors); });
  }
}

struct Plus {
  HWY_INLINE Vector operator()(Vector a, Vector b) const { return a + b; }
};

// The list is cut into chains, whose sums are added in double precision.
HWY_NOINLINE void add_long_list(std::span<const float* const> terms, std::span<float> out) {
  constexpr std::size_t kColumns = 512;
  std::array<double, kColumns> totals;
  for (std::size_t start = 0; start < out.size(); start += kColumns) {
    const std::span<float> sums = out.subspan(start, std::min(kColumns, out.size() - start));
    std::fill_n(totals.begin(), sums.size(), -0.0);
    for (std::size_t first = 0; first < terms.size(); first += kLongestChain) {
      const auto chain = terms.subspan(first, std::min(kLongestChain, terms.size() - first));
      for_strips_of_row(sums.size(),
                        [&](std::size_t column, std::size_t width, auto vectors) COPSE_LAMBDA {
                          fold_strip<vectors>(chain, start + column, width, Plus(), &sums[column]);
                        });
      for (std::size_t i = 0; i < sums.size(); ++i) totals[i] += sums[i];
    }
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = static_cast<float>(totals[i]);
  }
}

// It goes strip by strip, so that the loop over rows is compiled for the strip's number of vectors.
template <class Combine>
HWY_INLINE void fold_lists(const ListTask task, const Combine& combine) {
  const auto is_long = [](std::span<const float* const> terms) {
    return std::is_same_v<Combine, Plus> && terms.size() > kLongestChain;
  };
  for_strips_of_row(
      task.width, [&](std::size_t column, std::size_t width, auto vectors) COPSE_LAMBDA {
        for (std::size_t row = 0; row < task.rows; ++row) {
          const auto terms = task.terms_of(row);
          if (!terms.empty() && !is_long(terms)) [[likely]] {
            fold_strip<vectors>(terms, column, width, combine, task.out[row] + column);
          } else if (column == 0 && terms.empty()) {
            std::fill_n(task.out[row], task.width, 0.0F);
          } else if (column == 0) {
            add_long_list(terms, {task.out[row], task.width});
          }
        }
      });
}

void run_list(ElementFunction combine, const ListTask& task) {
  if (combine == ElementFunction::add) return fold_lists(task, Plus());
  fold_lists(task, [](Vector a, Vector b) COPSE_LAMBDA { return maximum(a, b); });
}
