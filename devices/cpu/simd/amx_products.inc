// Products by a weight on AMX. One instruction multiplies 16 rows by 16 columns over 32 k. Every
// product goes through whole tiles, even that of a lone row, so a row's bits never depend on the
// others. A tile's rows and columns beyond the last hold leftovers, which are never stored.

/// A panel is one tile wide, and so a list of whole tiles.
using AmxFactors = Layout<Paired, kAmxSide, kAmxSide>;

/// A block of up to two by two tiles is summed at a time, so that each one loaded serves twice.
constexpr std::size_t kAmxBlock = 2 * kAmxSide;

/// `out = left right + addend`, with the operands in words.
struct AmxProduct {
  std::size_t rows, columns, depth;
  const float* left;  ///< It has room for whole tiles of rows.
  std::size_t left_stride;
  const float* panels;
  float* out;
  std::size_t out_stride;
  const float* addend;  ///< May be null.
  std::size_t addend_stride;
};

/// Sums a chain of tiles. The registers from 0 to 3 have the sums, 4 and 5 the left operand, and 6
/// and 7 the right.
template <std::size_t Down, std::size_t Across, class Tiles>
void sum_block(Tiles& tiles, const AmxProduct& block, Chain chain, float* sums) {
  constexpr bool kTall = Down > 1, kWide = Across > 1;
  tiles.template zero<0>();
  if constexpr (kWide) tiles.template zero<1>();
  if constexpr (kTall) tiles.template zero<2>();
  if constexpr (kTall && kWide) tiles.template zero<3>();
  const std::size_t stride = block.left_stride, panel_size = block.depth * kAmxSide;
  const float* left = block.left + chain.first * kAmxSide;
  const float* right = block.panels + chain.first * kAmxSide * kAmxSide;
  for (std::size_t i = chain.first; i < chain.last; ++i) {
    tiles.template load<4>(left, stride);
    tiles.template load<6>(right, kAmxSide);
    tiles.template multiply_add<0, 4, 6>();
    if constexpr (kWide) {
      tiles.template load<7>(right + panel_size, kAmxSide);
      tiles.template multiply_add<1, 4, 7>();
    }
    if constexpr (kTall) {
      tiles.template load<5>(left + kAmxSide * stride, stride);
      tiles.template multiply_add<2, 5, 6>();
    }
    if constexpr (kTall && kWide) tiles.template multiply_add<3, 5, 7>();
    left += kAmxSide;
    right += kAmxSide * kAmxSide;
  }
  float* lower = sums + kAmxSide * kAmxBlock;
  tiles.template store<0>(sums, kAmxBlock);
  if constexpr (kWide) tiles.template store<1>(sums + kAmxSide, kAmxBlock);
  if constexpr (kTall) tiles.template store<2>(lower, kAmxBlock);
  if constexpr (kTall && kWide) tiles.template store<3>(lower + kAmxSide, kAmxBlock);
}

/// The first chain is added to the addend, and a later one to the result so far.
template <class Tiles>
void multiply_block(Tiles& tiles, AmxProduct block) {
  alignas(kCacheLine) std::array<float, kAmxBlock * kAmxBlock> sums;
  const auto add = [](Vector a, Vector b) COPSE_LAMBDA { return a + b; };
  for_chains(block.depth / kAmxSide, [&](Chain chain) COPSE_LAMBDA {
    with_constant<2>(divide_up(block.rows, kAmxSide), [&](auto down) COPSE_LAMBDA {
      with_constant<2>(divide_up(block.columns, kAmxSide), [&](auto across) COPSE_LAMBDA {
        sum_block<decltype(down)::value, across>(tiles, block, chain, sums.data());
      });
    });
    for (std::size_t row = 0; row < block.rows; ++row) {
      float* out = block.out + row * block.out_stride;
      const float* sum = &sums[row * kAmxBlock];
      if (block.addend == nullptr) {
        map(block.columns, out, Same(), sum);
      } else {
        map(block.columns, out, add, sum, block.addend + row * block.addend_stride);
      }
    }
    block.addend = block.out;
    block.addend_stride = block.out_stride;
  });
}

/// Two panels at a time meet all the rows, so the right operand is read from memory only once.
template <class Tiles>
void multiply_by_blocks(Tiles& tiles, const AmxProduct& whole, bool backwards) {
  const std::size_t count = divide_up(whole.columns, kAmxBlock);
  for (std::size_t turn = 0; turn < count; ++turn) {
    const std::size_t column = (backwards ? count - 1 - turn : turn) * kAmxBlock;
    for (std::size_t row = 0; row < whole.rows; row += kAmxBlock) {
      AmxProduct block = whole;
      block.rows = std::min(kAmxBlock, whole.rows - row);
      block.columns = std::min(kAmxBlock, whole.columns - column);
      block.left += row * whole.left_stride;
      block.panels += column * whole.depth;
      block.out += row * whole.out_stride + column;
      if (block.addend != nullptr) block.addend += row * whole.addend_stride + column;
      multiply_block(tiles, block);
    }
  }
}

template <class Tiles>
class AmxProducts final : public PackedProducts<AmxFactors> {
  /// How many columns of its inputs an outer product packs at a time.
  static constexpr std::size_t kOuterColumns = 1024;

 public:
  using PackedProducts::PackedProducts;

  std::size_t product_scratch(std::size_t rows, std::size_t depth) const override {
    return round_up(rows, kAmxSide) * AmxFactors::row_stride(depth);
  }
  std::size_t outer_scratch(std::size_t rows, std::size_t columns) const override {
    return AmxFactors::words(rows) *
           (2 * kAmxBlock + std::min(round_up(columns, kAmxSide), kOuterColumns));
  }

  void product(const ProductTask& task) const override {
    const std::size_t depth = AmxFactors::words(task.depth);
    const std::size_t stride = AmxFactors::row_stride(task.depth);
    for (std::size_t row = 0; row < task.rows; ++row) {
      AmxFactors::encode_row(task.inputs, row, task.scratch + row * stride);
    }
    Tiles tiles;
    multiply_by_blocks(tiles,
                       {.rows = task.rows,
                        .columns = task.last_column - task.first_column,
                        .depth = depth,
                        .left = task.scratch,
                        .left_stride = stride,
                        .panels = task.panels + task.first_column * depth,
                        .out = task.out + task.first_column,
                        .out_stride = task.columns,
                        .addend = task.bias == nullptr ? nullptr : task.bias + task.first_column},
                       task.backwards);
  }

  // The k are the task's rows. A left operand has them along its own rows, so each block of
  // `upstream` is packed like the inputs and then transposed.
  void outer_product(const OuterTask& task) const override {
    const InputPart upstream{task.upstream, task.last_output};
    const std::size_t depth = AmxFactors::words(task.rows);
    float* const left = task.scratch;
    float* const upright = left + kAmxBlock * depth;
    float* const right = upright + kAmxBlock * depth;
    Tiles tiles;
    for (std::size_t first = 0; first < task.columns; first += kOuterColumns) {
      const std::size_t last = std::min(task.columns, first + kOuterColumns);
      pack_padded(task.inputs, task.rows, first, last, right);
      for (std::size_t top = task.first_output; top < task.last_output; top += kAmxBlock) {
        const std::size_t outputs = std::min(kAmxBlock, task.last_output - top);
        pack_padded({&upstream, 1}, task.rows, top, top + outputs, upright);
        for (std::size_t i = 0; i < outputs; i += kAmxSide) {
          transpose_matrix(upright + i * depth, kAmxSide, depth, kAmxSide, left + i * depth, depth);
        }
        float* gradient = task.gradient + top * task.columns + first;
        multiply_by_blocks(tiles,
                           {.rows = outputs,
                            .columns = last - first,
                            .depth = depth,
                            .left = left,
                            .left_stride = depth,
                            .panels = right,
                            .out = gradient,
                            .out_stride = task.columns,
                            .addend = gradient,
                            .addend_stride = task.columns},
                           false);
      }
    }
  }

 private:
  static void pack_padded(std::span<const InputPart> parts, std::size_t rows, std::size_t first,
                          std::size_t last, float* panels) {
    const std::size_t size = AmxFactors::words(rows) * kAmxSide;
    const std::size_t used = divide_up(rows, Paired::kFactors) * kAmxSide;
    AmxFactors::encode_columns(parts, rows, first, last, panels, size);
    for (std::size_t i = 0; i < divide_up(last - first, kAmxSide); ++i) {
      std::fill_n(panels + i * size + used, size - used, 0.0F);
    }
  }
};
