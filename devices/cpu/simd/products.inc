// Products by a weight, in register tiles. Within the tiles, k and depths count words.

/// Memory to prefetch during a tile, `step` bytes further for each k.
struct Lookahead {
  std::uintptr_t address;
  std::size_t step;
};

/// The first chain is added to the bias, and a later one to the result so far.
template <class Step, std::size_t Rows, std::size_t Vectors>
HWY_NOINLINE void product_tile(const ProductTask& task, Chain chain, std::size_t first_row,
                               std::size_t column, std::size_t width, Lookahead ahead) {
  RegisterTile<Rows, Vectors, Step> tile;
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
template <class Step>
void run_lone_row(const ProductTask& task) {
  constexpr std::size_t kPanels = 3;
  for_strips(task, kPanels * kPanelWidth,
             [&](Chain chain, std::size_t column, std::size_t width, std::size_t) COPSE_LAMBDA {
               with_constant<kPanels * kTileVectors>(
                   divide_up(width, kLanes), [&](auto vectors) COPSE_LAMBDA {
                     product_tile<Step, 1, vectors>(task, chain, 0, column, width, {});
                   });
             });
}

// Each tile prefetches a share of the next panel, and one of the next task's rows of `sources`.
// Without that, a panel's first tile would wait for the weight, and the first panel for the inputs.
template <class Step>
void run_product(const ProductTask& task, std::span<const InputPart> sources) {
  if (task.rows == 1) return run_lone_row<Step>(task);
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
                       prefetch_row(sources, next_row++);
                     }
                     product_tile<Step, rows, vectors>(task, chain, first, column, width, ahead);
                     ahead.address += ahead.step * (chain.last - chain.first);
                   });
      });
}

/// `left` and `right` are within panels of `depth` rows, and `gradient` is at the tile's corner.
template <class Step, std::size_t Rows, std::size_t Vectors>
HWY_NOINLINE void outer_tile(const float* left, const float* right, std::size_t depth,
                             float* gradient, std::size_t stride, std::size_t width) {
  RegisterTile<Rows, Vectors, Step> tile;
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

template <class Encoding, class Step>
class VectorProducts final : public PackedProducts<Layout<Encoding, kPanelWidth>> {
  using Factors = Layout<Encoding, kPanelWidth>;
  /// How many columns of its inputs an outer product packs at a time.
  static constexpr std::size_t kOuterColumns = 8 * kPanelWidth;

 public:
  using PackedProducts<Factors>::PackedProducts;

  std::size_t product_scratch(std::size_t rows, std::size_t depth) const override {
    return Factors::kRounds ? rows * Factors::row_stride(depth) : 0;
  }
  std::size_t outer_scratch(std::size_t rows, std::size_t columns) const override {
    return Factors::words(rows) *
           (kPanelWidth + std::min(round_up(columns, kPanelWidth), kOuterColumns));
  }

  void product(const ProductTask& task) const override {
    if constexpr (Factors::kRounds) {
      std::array<const float*, kMostProductRows> rows;
      for (std::size_t row = 0; row < task.rows; ++row) {
        float* words = task.scratch + row * Factors::row_stride(task.depth);
        Factors::encode_row(task.inputs, row, words);
        rows[row] = words;
      }
      const InputPart input{rows.data(), Factors::words(task.depth)};
      ProductTask encoded = task;
      encoded.inputs = {&input, 1};
      encoded.depth = input.width;
      run_product<Step>(encoded, task.inputs);
    } else {
      run_product<Step>(task, task.inputs);
    }
  }

  // Both operands are packed into panels. One panel of `upstream` stays in the first-level cache,
  // while those of the inputs stream past it from the second. Lanes beyond the last column hold
  // leftovers, which are never stored.
  void outer_product(const OuterTask& task) const override {
    const InputPart upstream{task.upstream, task.last_output};
    const std::size_t depth = Factors::words(task.rows), panel_size = depth * kPanelWidth;
    float* const left = task.scratch;
    float* const right = left + panel_size;
    for (std::size_t first = 0; first < task.columns; first += kOuterColumns) {
      const std::size_t last = std::min(task.columns, first + kOuterColumns);
      Factors::encode_columns(task.inputs, task.rows, first, last, right, panel_size);
      for (std::size_t top = task.first_output; top < task.last_output; top += kPanelWidth) {
        const std::size_t bottom = std::min(task.last_output, top + kPanelWidth);
        Factors::encode_columns({&upstream, 1}, task.rows, top, bottom, left, panel_size);
        for (std::size_t output = top; output < bottom; output += kTileRows) {
          for (std::size_t column = first; column < last; column += kPanelWidth) {
            const std::size_t width = std::min(kPanelWidth, last - column);
            cover_rows(output, std::min(bottom, output + kTileRows), divide_up(width, kLanes),
                       [&](std::size_t row, auto rows, auto vectors) COPSE_LAMBDA {
                         outer_tile<Step, rows, vectors>(
                             left + (row - top), right + (column - first) * depth, depth,
                             task.gradient + row * task.columns + column, task.columns, width);
                       });
          }
        }
      }
    }
  }
};
