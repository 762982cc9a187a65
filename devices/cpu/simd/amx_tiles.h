#pragma once

// The few AMX instructions that the kernel uses, and a software model of them. There are eight tile
// registers, each of 16 rows of 16 words. A word is a float32, or two bfloat16. Strides count
// words.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace copse::detail::cpu {

constexpr std::size_t kAmxRegisters = 8, kAmxSide = 16;

#ifdef __x86_64__
/// While one lives, this thread has the registers. It spells out the instructions, because GCC 12's
/// intrinsics do not tell the optimiser which memory they read.
class AmxTiles {
 public:
  // Other libraries on this thread may shape the registers otherwise, so it does so each time.
  AmxTiles() {
    static constexpr Configuration kConfiguration;
    asm volatile("ldtilecfg %0" : : "m"(kConfiguration));
  }
  ~AmxTiles() { asm volatile("tilerelease"); }
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;

  template <int Tile>
  void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
  }
  template <int Tile>
  void load(const float* from, std::size_t stride) {
    asm volatile("tileloadd (%1,%2,4), %%tmm%c0" : : "i"(Tile), "r"(from), "r"(stride) : "memory");
  }
  template <int Tile>
  void store(float* to, std::size_t stride) {  // NOLINT(readability-non-const-parameter)
    asm volatile("tilestored %%tmm%c0, (%1,%2,4)" : : "i"(Tile), "r"(to), "r"(stride) : "memory");
  }
  /// Adds the matrix product of two tiles of pairs to one of floats.
  template <int Sums, int Left, int Right>
  void multiply_add() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  }

 private:
  struct alignas(64) Configuration {
    std::uint8_t palette = 1;
    std::array<std::uint8_t, 15> reserved{};
    std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
  };
  static_assert(sizeof(Configuration) == 64);
};
#endif

class ModelledAmxTiles {
 public:
  template <int Tile>
  void zero() {
    tiles_[Tile] = {};
  }
  template <int Tile>
  void load(const float* from, std::size_t stride) {
    for (std::size_t i = 0; i < kAmxSide; ++i) {
      std::copy_n(from + i * stride, kAmxSide, tiles_[Tile][i].data());
    }
  }
  template <int Tile>
  void store(float* to, std::size_t stride) {
    for (std::size_t i = 0; i < kAmxSide; ++i) std::ranges::copy(tiles_[Tile][i], to + i * stride);
  }
  template <int Sums, int Left, int Right>
  void multiply_add() {
    static_assert(Sums != Left && Sums != Right && Left != Right, "the processor would fault");
    multiply_add(tiles_[Sums], tiles_[Left], tiles_[Right]);
  }

 private:
  using Matrix = std::array<std::array<float, kAmxSide>, kAmxSide>;

  static float lower(float pair) {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(pair) << 16U);
  }
  static float upper(float pair) {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(pair) & 0xFFFF0000U);
  }

  // The instruction adds up the terms of even and of odd k apart.
  [[gnu::noinline]] static void multiply_add(Matrix& sums, const Matrix& left,
                                             const Matrix& right) {
    for (std::size_t i = 0; i < kAmxSide; ++i) {
      for (std::size_t j = 0; j < kAmxSide; ++j) {
        float even = 0, odd = 0;
        for (std::size_t k = 0; k < kAmxSide; ++k) {
          even += lower(left[i][k]) * lower(right[k][j]);
          odd += upper(left[i][k]) * upper(right[k][j]);
        }
        sums[i][j] += even + odd;
      }
    }
  }

  std::array<Matrix, kAmxRegisters> tiles_{};
};

}  // namespace copse::detail::cpu
