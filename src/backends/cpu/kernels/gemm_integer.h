#pragma once

#include "backends/cpu/kernels/gemm_tile.h"

// How a tile of integer sums ends, however its products were made.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Stores kCount quarters of `bytes`, from quarter `first`.
template <int kCount>
TWITE_INLINE void store_quarters(std::byte* to, const U8& bytes, int first) {
  const auto* from = reinterpret_cast<const std::byte*>(&bytes) + first * kLanes;
  if constexpr (kCount == 3) {
    store_quarters<2>(to, bytes, first);
    store_quarters<1>(to + 2 * kLanes, bytes, first + 2);
  } else {
    store(to, load<Vector<uint8_t, kCount * kLanes>>(from));
  }
}

template <Word kOfWord>
struct IntegerMath : BasicMath {
  using Scalar = int32_t;
  using Sum = I32;
#ifdef TWITE_NEON
  using Task = const GemmTask&;  // No register is free to keep the quantizer between tiles.
#else
  using Task = GemmTask;  // Stores cannot change a copy, so the quantizer is set up only once.
#endif
  static constexpr Word kWord = kOfWord;
  static constexpr const char* kName = kWord == Word::kQuad ? "i8" : "i16";
  static constexpr int kHeaderRows = kIntegerHeaderRows;

  template <int kRows, int kVectors>
  TWITE_INLINE static void finish(I32 (&sums)[kRows][kVectors], const GemmTask& task,
                                  ptrdiff_t first) {
    const auto header = [panel = task.panel](PanelRow row, int v) {
      return panel + (row * kVectors + v) * kBytes;
    };
    if (kWord == Word::kQuad && task.input_sums) {
      TWITE_FOR_TILE(r, v) {
        const U32 inputs = load<U32>(task.input_sums + (first + r) * kBytes);
        sums[r][v] = I32(U32(sums[r][v]) - inputs * load<U32>(header(kZeroPointRow, v)));
      }
    }
    const auto scaled = [&](I32 sum, int v) {
      return to_float(sum) * load<F32>(header(kMultiplierRow, v));
    };
    if (task.kind == GemmOutput::kInt32) {
      return store_tile(sums, task, first, [](I32 sum, int) { return sum; });
    }
    if (task.kind == GemmOutput::kFloat) return store_tile(sums, task, first, scaled);

    // Four vectors of sums make one of bytes: kAcross from each of kDown rows.
    constexpr int kAcross = kVectors < 4 ? kVectors : 4, kDown = 4 / kAcross;
    const SumQuantizer quantize(task.byte_range);
    const ptrdiff_t stride = task.output_stride;
    std::byte* const output = task.output + first * stride;
    TWITE_FOR_TILE(r, v) {
      if (r % kDown || v % kAcross) continue;
      F32 parts[4] = {};
      TWITE_UNROLL for (int i = 0; i < kDown * kAcross; ++i) {
        const int row = r + i / kAcross, column = v + i % kAcross;
        if (row < kRows) parts[i] = scaled(sums[row][column], column);
      }
      const U8 bytes = quantize(parts[0], parts[1], parts[2], parts[3]);
      TWITE_UNROLL for (int i = 0; i < kDown; ++i) {
        if (r + i < kRows)
          store_quarters<kAcross>(output + (r + i) * stride + v * kLanes, bytes, i * kAcross);
      }
    }
  }
};

// Two int16 in each word.
struct PairMath : IntegerMath<Word::kPair> {
  using Weights = Vector<int16_t, kLanes>;
  static constexpr int kTemporaries = 1, kTermsPerWord = 2;

  TWITE_INLINE static I32 add(I32 sum, I32 x, I32 w) { return dot_pairs(sum, I16(x), I16(w)); }
  template <int kIndex>
  TWITE_INLINE static I32 add(I32 sum, Lane<kIndex> x, Weights w) {
    return add_products(sum, x, w);
  }
};

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
