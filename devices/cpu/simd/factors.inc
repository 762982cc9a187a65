// How the factors of a product are held and laid out. A kernel sees them as *words* of 32 bits,
// which are moved around as floats. An *encoding* says what a word is: one factor, or two of
// adjacent k.

using Words = hn::RebindToUnsigned<Floats>;
constexpr Words kWords;

/// The nearest bfloat16, ties to even, in the upper half of each word. The lower half is arbitrary.
HWY_INLINE hn::Vec<Words> round_upper_half(Vector x) {
  const auto bits = hn::BitCast(kWords, x);
  const auto is_odd = hn::ShiftRight<16>(bits) & hn::Set(kWords, 1);
  // Rounding could carry a NaN into infinity or zero.
  return hn::IfThenElse(hn::RebindMask(kWords, hn::Eq(x, x)),
                        bits + hn::Set(kWords, 0x7FFF) + is_odd, hn::Set(kWords, 0x7FC00000));
}

HWY_INLINE Vector upper_half(hn::Vec<Words> words) {
  return hn::BitCast(kFloats, words & hn::Set(kWords, 0xFFFF0000));
}

/// A word is a float32 as it was given.
struct Exact {
  static constexpr std::size_t kFactors = 1;

  HWY_INLINE Vector operator()(Vector x) const { return x; }
};

/// A word is a float32 with the value of a bfloat16.
struct Rounded {
  static constexpr std::size_t kFactors = 1;

  HWY_INLINE Vector operator()(Vector x) const { return upper_half(round_upper_half(x)); }
  /// Writes a vector of factors from `k` on.
  static HWY_INLINE void put(Vector x, float* words, std::size_t k) {
    store(Rounded()(x), words + k);
  }
};

/// A word has two bfloat16, that of the even k in its lower half.
struct Paired {
  static constexpr std::size_t kFactors = 2;

  HWY_INLINE Vector operator()(Vector even) const {
    return hn::BitCast(kFloats, hn::ShiftRight<16>(round_upper_half(even)));
  }
  HWY_INLINE Vector operator()(Vector even, Vector odd) const {
    return hn::Or((*this)(even), Rounded()(odd));
  }
  static HWY_INLINE void put(Vector x, float* words, std::size_t k) {
    const hn::Rebind<std::uint16_t, Floats> tag;
    std::array<std::uint16_t, kLanes> halves;
    hn::StoreU(hn::DemoteTo(tag, hn::BitCast(hn::RebindToSigned<Floats>(), Paired()(x))), tag,
               halves.data());
    std::memcpy(reinterpret_cast<std::byte*>(words) + k * sizeof halves[0], &halves, sizeof halves);
  }
};

/// What a kernel wants of its factors: their encoding, the width of a panel, and the multiple of
/// words that a depth is padded to with zeros.
template <class WordEncoding, std::size_t PanelWidth, std::size_t DepthUnit = 1>
struct Layout {
  using Encoding = WordEncoding;
  static constexpr std::size_t kPanel = PanelWidth;
  static constexpr bool kRounds = !std::is_same_v<Encoding, Exact>;
  static_assert(kWholePanels % kPanel == 0 && kWholePanels % Encoding::kFactors == 0);

  static constexpr std::size_t words(std::size_t depth) {
    return round_up(divide_up(depth, Encoding::kFactors), DepthUnit);
  }
  /// The room for what `encode_row` writes. The spare line also keeps rows whose length is a power
  /// of two out of each other's cache sets.
  static constexpr std::size_t row_stride(std::size_t depth) {
    return round_up(words(depth), kFloatsPerLine) + kFloatsPerLine;
  }

  /// Gathers and rounds one row, whose columns are the k.
  static void encode_row(std::span<const InputPart> parts, std::size_t row, float* out) {
    std::size_t k = 0;
    for (const auto& [rows, width] : parts) {
      const float* from = rows[row];
      std::size_t i = 0;
      for (; i + kLanes <= width; i += kLanes) Encoding::put(load(from + i), out, k + i);
      if (i < width) Encoding::put(load_first(from + i, width - i), out, k + i);
      k += width;
    }
    for (const std::size_t end = words(k) * Encoding::kFactors; k < end; k += kLanes) {
      Encoding::put(splat(0), out, k);
    }
  }

  /// Writes columns `first` up to `last` of some rows, which are the k, into panels that start
  /// `stride` words apart. It leaves the padding alone.
  static void encode_columns(std::span<const InputPart> parts, std::size_t rows, std::size_t first,
                             std::size_t last, float* panels, std::size_t stride) {
    std::size_t part_begin = 0;
    for (const InputPart& part : parts) {
      const std::size_t end = std::min(last, part_begin + part.width);
      for (std::size_t column = std::max(first, part_begin); column < end;) {
        const std::size_t lane = (column - first) % kPanel;
        const std::size_t width = std::min(kPanel - lane, end - column);
        encode_strip(part.rows, rows, column - part_begin, width,
                     panels + (column - first) / kPanel * stride + lane);
        column += width;
      }
      part_begin += part.width;
    }
  }

  static void pack(const PackTask& task) {
    const std::size_t unit = task.transposed ? Encoding::kFactors : 1;
    const std::size_t block = task.transposed ? kWholePanels : kPanel;
    const std::size_t last = std::min(round_up(task.last, unit), task.rows);
    for (std::size_t row = task.first - task.first % unit, count = 0; row < last; row += count) {
      count = std::min(last - row, block - row % block);
      task.transposed ? pack_along_depth(task, row, count) : pack_across_panel(task, row, count);
    }
  }

 private:
  static void encode_strip(RowPointers from, std::size_t rows, std::size_t column,
                           std::size_t width, float* panel) {
    std::size_t row = 0;
    if constexpr (Encoding::kFactors == 2) {
      for (; row + 2 <= rows; row += 2, panel += kPanel) {
        map(width, panel, Encoding(), from[row] + column, from[row + 1] + column);
      }
    }
    for (; row < rows; ++row, panel += kPanel) map(width, panel, Encoding(), from[row] + column);
  }

  /// The rows become consecutive k of every panel.
  static void pack_along_depth(const PackTask& task, std::size_t first, std::size_t count) {
    std::array<const float*, kWholePanels> rows;
    for (std::size_t i = 0; i < count; ++i) rows[i] = task.weight + (first + i) * task.width;
    const InputPart whole{rows.data(), task.width};
    encode_columns({&whole, 1}, count, 0, task.width,
                   task.panels + first / Encoding::kFactors * kPanel, words(task.rows) * kPanel);
  }

  /// The rows become consecutive columns of one panel.
  static void pack_across_panel(const PackTask& task, std::size_t first, std::size_t count) {
    const float* from = task.weight + first * task.width;
    float* to = task.panels + (first - first % kPanel) * words(task.width) + first % kPanel;
    if constexpr (kRounds) {
      constexpr std::size_t kDepth = 128, kStride = row_stride(kDepth);
      alignas(kCacheLine) std::array<float, kPanel * kStride> encoded;
      for (std::size_t k = 0; k < task.width; k += kDepth) {
        const std::size_t depth = std::min(kDepth, task.width - k);
        for (std::size_t i = 0; i < count; ++i) {
          const float* row = from + i * task.width + k;
          const InputPart piece{&row, depth};
          encode_row({&piece, 1}, 0, &encoded[i * kStride]);
        }
        transpose_matrix(encoded.data(), kStride, count, words(depth), to + words(k) * kPanel,
                         kPanel);
      }
    } else {
      transpose_matrix(from, task.width, count, task.width, to, kPanel);
    }
  }
};

/// What follows from a kernel's layout alone.
template <class Factors>
class PackedProducts : public ProductKernels {
 public:
  explicit PackedProducts(std::string name) : name_(std::move(name)) {}

  const char* name() const final { return name_.c_str(); }
  std::size_t panel_width() const final { return Factors::kPanel; }
  std::size_t packed_size(std::size_t columns, std::size_t depth) const final {
    return round_up(columns, Factors::kPanel) * Factors::words(depth);
  }
  void pack(const PackTask& task) const final { Factors::pack(task); }

 private:
  std::string name_;
};
