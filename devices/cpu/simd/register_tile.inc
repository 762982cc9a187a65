// The core of the products that run on vectors. Each element of a result is a chain of steps in the
// order of k, or a sum of such chains, which depends on the depth alone.

/// A deeper product is cut into chains, which keeps its rounding error small. See long_sums.h.
constexpr std::size_t kLongestProductChain = 512;

/// The values of k from `first` up to `last`.
struct Chain {
  std::size_t first, last;
};

/// Calls `visit` with each of the chains that make up a depth. There is at least one.
template <class Visit>
HWY_INLINE void for_chains(std::size_t depth, const Visit& visit) {
  const std::size_t count = std::max<std::size_t>(divide_up(depth, kLongestProductChain), 1);
  const std::size_t length = count == 1 ? depth : divide_up(depth, count);
  for (std::size_t i = 0; i < count; ++i) {
    visit(Chain{i * length, std::min((i + 1) * length, depth)});
  }
}

// The sums, one row of the right operand and one broadcast must fit the vector registers.
constexpr std::size_t kTileRows = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 4;
constexpr std::size_t kTileVectors = 3;
constexpr std::size_t kPanelWidth = kTileVectors * kLanes;
static_assert(kWholeTileRows % kTileRows == 0 && kWholePanels % kPanelWidth == 0);
constexpr std::size_t kPanelRowBytes = kPanelWidth * sizeof(float);

/// Adds the product of two floats to each lane of a sum.
struct MultiplyAdd {
  static HWY_INLINE Vector apply(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
};

/// A block of a product's result, held in vector registers while `Step` adds up its terms.
template <std::size_t Rows, std::size_t Vectors, class Step = MultiplyAdd>
struct RegisterTile {
  // GCC would compile an implicit constructor without this instruction set, which NEON's vectors
  // need.
  HWY_INLINE RegisterTile() {}  // NOLINT(modernize-use-equals-default)

  template <class Function>
  HWY_INLINE void for_each(const Function& function) {
    unrolled<Rows * Vectors>([&](std::size_t i) COPSE_LAMBDA {
      function(i / Vectors, i % Vectors, sums[i / Vectors][i % Vectors]);
    });
  }

  HWY_INLINE void zero() {
    for_each([](std::size_t, std::size_t, Vector& sum) COPSE_LAMBDA { sum = splat(0); });
  }

  /// `left(row, k)` gives an element, and `right(k, vector)` a vector.
  template <class Left, class Right>
  HWY_INLINE void accumulate(Chain chain, const Left& left, const Right& right) {
    for (std::size_t k = chain.first; k < chain.last; ++k) {
      Vector columns[Vectors];
      unrolled<Vectors>([&](std::size_t v) COPSE_LAMBDA { columns[v] = right(k, v); });
      for_each([&](std::size_t row, std::size_t v, Vector& sum)
                   COPSE_LAMBDA { sum = Step::apply(splat(left(row, k)), columns[v], sum); });
    }
  }

  Vector sums[Rows][Vectors];
};

/// Covers the rows from `first` up to `last`, of `vectors` vectors each, with calls of
/// `tile(first row, rows, vectors)`. The last two arguments are compile-time constants.
template <class Tile>
HWY_INLINE void cover_rows(std::size_t first, std::size_t last, std::size_t vectors,
                           const Tile& tile) {
  with_constant<kTileVectors>(vectors, [&](auto constant_vectors) HWY_ATTR {
    while (first < last) {
      // The last two tiles share what is left, since a very short one cannot hide the latency.
      const std::size_t left = last - first;
      const std::size_t rows = left <= kTileRows ? left : std::min(kTileRows, (left + 1) / 2);
      with_constant<kTileRows>(rows, [&](auto constant_rows) COPSE_LAMBDA {
        tile(first, constant_rows, constant_vectors);
      });
      first += rows;
    }
  });
}
