// Products by a weight. All of them go through `RegisterTile`, so each element is a chain of
// multiply-adds in the order of k, or a sum of such chains, which depends on the depth alone.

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

/// A block of a product's result, held in vector registers while its terms are added up.
template <std::size_t Rows, std::size_t Vectors>
struct RegisterTile {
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
                   COPSE_LAMBDA { sum = hn::MulAdd(splat(left(row, k)), columns[v], sum); });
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

/// Memory to prefetch during a tile, `step` bytes further for each k.
struct Lookahead {
  std::uintptr_t address;
  std::size_t step;
};

/// The first chain is added to the bias, and a later one to the result so far.
template <std::size_t Rows, std::size_t Vectors>
HWY_NOINLINE void product_tile(const ProductTask& task, Chain chain, std::size_t first_row,
                               std::size_t column, std::size_t width, Lookahead ahead) {
  RegisterTile<Rows, Vectors> tile;
  tile.zero();
  const float* panel = task.panels + column * task.depth;
  Chain rest = chain;  // Counted from the start of the next part.
  for (const InputPart& part : task.inputs) {
    const RowPointers rows = part.rows + first_row;
    const Chain own{std::min(rest.first, part.width), std::min(rest.last, part.width)};
    rest = {rest.first - own.first, rest.last - own.last};
    tile.accumulate(
        own, [&](std::size_t row, std::size_t k) COPSE_LAMBDA { return rows[row][k]; },
        [&](std::size_t k, std::size_t v) COPSE_LAMBDA {
          // A tile of few rows is limited by its loads, and has no time to prefetch.
          if (2 * Rows > kTileRows && v == 0) {
            prefetch_line(std::exchange(ahead.address, ahead.address + ahead.step));
          }
          return load(panel + (v / kTileVectors * task.depth + k) * kPanelWidth +
                      v % kTileVectors * kLanes);
        });
    panel += part.width * kPanelWidth;
  }
  const std::size_t stride = task.columns;
  float* out = task.out + first_row * stride + column;
  if (chain.first > 0) {
    tile.for_each([&](std::size_t row, std::size_t v, Vector& sum) COPSE_LAMBDA {
      sum = sum + load_part<Vectors>(out + row * stride, v, width);
    });
  } else if (task.bias != nullptr) {
    tile.for_each([&](std::size_t, std::size_t v, Vector& sum) COPSE_LAMBDA {
      sum = sum + load_part<Vectors>(task.bias + column, v, width);
    });
  }
  tile.for_each([&](std::size_t row, std::size_t v, Vector& sum)
                    COPSE_LAMBDA { store_part<Vectors>(sum, out + row * stride, v, width); });
}

HWY_INLINE void prefetch_row(std::span<const InputPart> inputs, std::size_t row) {
  for (const InputPart& part : inputs) prefetch_floats(part.rows[row], part.width);
}

/// Cuts a task's columns into strips of `width`, in the task's direction. It calls `visit(a chain,
/// the strip's first column, its width, the next strip's first column)` for each chain of each.
template <class Visit>
HWY_INLINE void for_strips(const ProductTask& task, std::size_t width, const Visit& visit) {
  const std::size_t count = divide_up(task.last_column - task.first_column, width);
  const auto start = [&](std::size_t turn) {
    return task.first_column + (task.backwards ? count - 1 - turn : turn) * width;
  };
  for (std::size_t turn = 0; turn < count; ++turn) {
    const std::size_t column = start(turn);
    for_chains(task.depth, [&](Chain chain) COPSE_LAMBDA {
      visit(chain, column, std::min(width, task.last_column - column),
            start(std::min(turn + 1, count - 1)));
    });
  }
}

// One row of one panel has too few sums to hide the latency of a multiply-add, so a lone row takes
// several panels at once.
void run_lone_row(const ProductTask& task) {
  constexpr std::size_t kPanels = 3;
  for_strips(task, kPanels * kPanelWidth,
             [&](Chain chain, std::size_t column, std::size_t width, std::size_t) COPSE_LAMBDA {
               with_constant<kPanels * kTileVectors>(
                   divide_up(width, kLanes), [&](auto vectors) COPSE_LAMBDA {
                     product_tile<1, vectors>(task, chain, 0, column, width, {});
                   });
             });
}

// Each tile prefetches a share of the next panel, and one of the next task's rows. Without that, a
// panel's first tile would wait for the weight, and the first panel for the inputs.
void run_product(const ProductTask& task) {
  if (task.rows == 1) return run_lone_row(task);
  const std::size_t tiles = divide_up(task.rows, kTileRows);
  const std::size_t step = tiles > 1 ? std::min(kCacheLine, divide_up(kPanelRowBytes, tiles)) : 0;
  std::size_t next_row = task.rows;
  for_strips(
      task, kPanelWidth,
      [&](Chain chain, std::size_t column, std::size_t width, std::size_t next) COPSE_LAMBDA {
        Lookahead ahead{address_of(task.panels + next * task.depth + chain.first * kPanelWidth),
                        step};
        cover_rows(0, task.rows, divide_up(width, kLanes),
                   [&](std::size_t first, auto rows, auto vectors) COPSE_LAMBDA {
                     if (next_row < task.rows + task.next_rows) {
                       prefetch_row(task.inputs, next_row++);
                     }
                     product_tile<rows, vectors>(task, chain, first, column, width, ahead);
                     ahead.address += ahead.step * (chain.last - chain.first);
                   });
      });
}

/// `left` and `right` are within panels of `depth` rows, and `gradient` is at the tile's corner.
template <std::size_t Rows, std::size_t Vectors>
HWY_NOINLINE void outer_tile(const float* left, const float* right, std::size_t depth,
                             float* gradient, std::size_t stride, std::size_t width) {
  RegisterTile<Rows, Vectors> tile;
  tile.for_each([&](std::size_t row, std::size_t v, Vector& sum) COPSE_LAMBDA {
    sum = splat(0);
    // The same place in the next tile.
    prefetch_line(address_of(gradient + row * stride + v * kLanes) + kPanelRowBytes);
  });
  tile.accumulate(
      {0, depth},
      [&](std::size_t row, std::size_t k) COPSE_LAMBDA { return (left + k * kPanelWidth)[row]; },
      [&](std::size_t k, std::size_t v)
          COPSE_LAMBDA { return load(right + k * kPanelWidth + v * kLanes); });
  tile.for_each([&](std::size_t row, std::size_t v, Vector& sum) COPSE_LAMBDA {
    float* to = gradient + row * stride;
    store_part<Vectors>(sum + load_part<Vectors>(to, v, width), to, v, width);
  });
}

/// Copies `width` floats of each row, from `column` on, into the rows of a panel.
void copy_strip(RowPointers from, std::size_t rows, std::size_t column, std::size_t width,
                float* panel) {
  with_constant<kTileVectors>(divide_up(width, kLanes), [&](auto vectors) COPSE_LAMBDA {
    for (std::size_t row = 0; row < rows; ++row) {
      const float* source = from[row] + column;
      // As in `map`, the last vector overlaps the one before it, or if there is none has a mask.
      if (width < kLanes) {
        store_first(load_first(source, width), panel + row * kPanelWidth, width);
        continue;
      }
      unrolled<vectors>([&](std::size_t v) COPSE_LAMBDA {
        const std::size_t i = v + 1 < vectors ? v * kLanes : width - kLanes;
        store(load(source + i), panel + row * kPanelWidth + i);
      });
    }
  });
}

/// Copies the columns of `parts` from `first` up to `last` into consecutive panels of `rows` rows.
void pack_columns(std::span<const InputPart> parts, std::size_t rows, std::size_t first,
                  std::size_t last, float* panels) {
  std::size_t part_begin = 0;
  for (const InputPart& part : parts) {
    const std::size_t end = std::min(last, part_begin + part.width);
    for (std::size_t column = std::max(first, part_begin); column < end;) {
      const std::size_t lane = (column - first) % kPanelWidth;
      const std::size_t count = std::min(kPanelWidth - lane, end - column);
      copy_strip(part.rows, rows, column - part_begin, count,
                 panels + (column - first - lane) * rows + lane);
      column += count;
    }
    part_begin += part.width;
  }
}

// Both operands are packed into panels. One panel of `upstream` stays in the first-level cache,
// while those of the inputs stream past it from the second. Lanes beyond the last column hold
// leftovers, which are never stored.
void run_outer_product(const OuterTask& task) {
  const InputPart upstream{task.upstream, task.last_output};
  float* const left = task.scratch;
  float* const right = left + task.rows * kPanelWidth;
  for (std::size_t first = 0; first < task.columns; first += OuterTask::kPanels * kPanelWidth) {
    const std::size_t last = std::min(task.columns, first + OuterTask::kPanels * kPanelWidth);
    pack_columns(task.inputs, task.rows, first, last, right);
    for (std::size_t top = task.first_output; top < task.last_output; top += kPanelWidth) {
      const std::size_t bottom = std::min(task.last_output, top + kPanelWidth);
      pack_columns({&upstream, 1}, task.rows, top, bottom, left);
      for (std::size_t output = top; output < bottom; output += kTileRows) {
        for (std::size_t column = first; column < last; column += kPanelWidth) {
          const std::size_t width = std::min(kPanelWidth, last - column);
          cover_rows(output, std::min(bottom, output + kTileRows), divide_up(width, kLanes),
                     [&](std::size_t row, auto rows, auto vectors) COPSE_LAMBDA {
                       outer_tile<rows, vectors>(
                           left + (row - top), right + (column - first) * task.rows, task.rows,
                           task.gradient + row * task.columns + column, task.columns, width);
                     });
        }
      }
    }
  }
}
