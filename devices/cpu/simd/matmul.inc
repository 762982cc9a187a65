// Products of two matrices that are not packed.

/// A matrix whose elements are `row` floats apart within a column, and `column` within a row.
template <class Float>
struct Strided {
  Float* at(std::size_t i, std::size_t j) const { return first + i * row + j * column; }
  Strided from(std::size_t i, std::size_t j) const { return {at(i, j), row, column}; }
  Strided transposed() const { return {first, column, row}; }

  Float* first;
  std::size_t row, column;
};

/// `out = a b`, where those are `m` by `k` and `k` by `n`.
struct Matmul {
  /// The same product, seen as `out' = b' a'`.
  Matmul transposed() const { return {b.transposed(), a.transposed(), out.transposed(), n, k, m}; }

  Strided<const float> a, b;
  Strided<float> out;
  std::size_t m, k, n;
};

/// `corner` is a product of the tile's own size. The rows of its `b` and `out` are contiguous.
template <std::size_t Rows, std::size_t Vectors>
HWY_NOINLINE void matmul_tile(const Matmul& corner, Chain chain) {
  const Strided<const float> a = corner.a, b = corner.b;
  const std::size_t width = corner.n;
  RegisterTile<Rows, Vectors> tile;
  tile.zero();
  tile.accumulate(
      chain, [&](std::size_t row, std::size_t k) COPSE_LAMBDA { return *a.at(row, k); },
      [&](std::size_t k, std::size_t v)
          COPSE_LAMBDA { return load_part<Vectors>(b.at(k, 0), v, width); });
  tile.for_each([&](std::size_t row, std::size_t v, Vector& sum)
                    COPSE_LAMBDA { store_part<Vectors>(sum, corner.out.at(row, 0), v, width); });
}

/// Runs a tile for each chain. If there are several, it adds up their results in double precision.
HWY_NOINLINE void run_matmul_tile(decltype(&matmul_tile<1, 1>) tile, const Matmul& corner) {
  if (corner.k <= kLongestProductChain) return tile(corner, {0, corner.k});
  std::array<double, kTileRows * kPanelWidth> totals{};
  const auto for_elements = [&](const auto& visit) COPSE_LAMBDA {
    for (std::size_t row = 0; row < corner.m; ++row) {
      for (std::size_t j = 0; j < corner.n; ++j) {
        visit(totals[row * kPanelWidth + j], *corner.out.at(row, j));
      }
    }
  };
  for_chains(corner.k, [&](Chain chain) COPSE_LAMBDA {
    tile(corner, chain);
    for_elements([](double& total, float sum) COPSE_LAMBDA { total += sum; });
  });
  for_elements([](double total, float& sum) COPSE_LAMBDA { sum = static_cast<float>(total); });
}

/// The rows of `out` must be contiguous. If those of `b` are not, it copies a strip at a time.
void multiply_by_tiles(const Matmul& whole, float* scratch) {
  for (std::size_t column = 0; column < whole.n; column += kPanelWidth) {
    const std::size_t width = std::min(kPanelWidth, whole.n - column);
    Strided<const float> strip = whole.b.from(0, column);
    if (strip.column != 1 && width > 1) {
      transpose_matrix(strip.first, strip.column, width, whole.k, scratch, width);
      strip = {scratch, width, 1};
    }
    cover_rows(0, whole.m, divide_up(width, kLanes),
               [&](std::size_t first, auto rows, auto vectors) COPSE_LAMBDA {
                 run_matmul_tile(matmul_tile<rows, vectors>,
                                 {whole.a.from(first, 0), strip, whole.out.from(first, column),
                                  rows, whole.k, width});
               });
  }
}

/// The rows of `a` and the columns of `b` must be contiguous.
void multiply_by_dots(const Matmul& whole) {
  const auto times = [](Vector a, Vector b) COPSE_LAMBDA { return a * b; };
  for (std::size_t i = 0; i < whole.m; ++i) {
    for (std::size_t j = 0; j < whole.n; ++j) {
      *whole.out.at(i, j) = sum_of({whole.a.at(i, 0), whole.k}, times, whole.b.at(0, j));
    }
  }
}

// A tile's vectors run along the rows of the result, which a product by a vector would not fill.
void multiply(const Matmul& whole, float* scratch) {
  const bool has_vector = whole.m == 1 || whole.n == 1;
  if (has_vector && whole.k > 1 && whole.a.column == 1 && whole.b.row == 1) {
    return multiply_by_dots(whole);
  }
  const bool turns = whole.n == 1 && whole.a.row == 1 && whole.out.row == 1;
  multiply_by_tiles(turns ? whole.transposed() : whole, scratch);
}

void run_matmul(const MatmulTask& task) {
  const auto [m, k, n, count] = task.dims;
  const auto [a, b, out] = task.orders.steps(task.dims);
  for (std::size_t i = 0; i < count; ++i) {
    multiply({{task.a + i * a.matrix, a.row, a.column},
              {task.b + i * b.matrix, b.row, b.column},
              {task.out + i * out.matrix, out.row, out.column},
              m,
              k,
              n},
             task.scratch);
  }
}
