#pragma once

#include "backends/cpu/kernels/gemm_integer.h"

// Tiles for `smmla` and `ummla`, which multiply two words of two pixels by two words of two
// channels, in the time of a dot product. Each register of sums is a 2x2 block of the output.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

template <class Quads>
struct MatrixMath : Quads {
  using Weights = typename Quads::Weights;
  static constexpr const char* kName = Quads::kSignedWeights ? "i8mm" : "u8mm";
  static constexpr bool kHasOwnTile = true;

  // Zips each two rows of a run, so that a channel's two words adjoin. An odd row stays as it is.
  template <int kVectors>
  static void arrange(std::byte* rows, ptrdiff_t runs, ptrdiff_t run_words) {
    constexpr int kRowBytes = kVectors * kBytes;
    for (; runs > 0; --runs, rows += run_words % 2 * kRowBytes) {
      for (ptrdiff_t left = run_words / 2; left > 0; --left, rows += 2 * kRowBytes) {
        U32 words[2][kVectors];
        __builtin_memcpy(words, rows, sizeof words);
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
          store(rows + 2 * v * kBytes, vzip1q_u32(words[0][v], words[1][v]));
          store(rows + (2 * v + 1) * kBytes, vzip2q_u32(words[0][v], words[1][v]));
        }
      }
    }
  }

  template <int kRows, int kVectors>
  TWITE_INLINE static void tile(const GemmTask& task, ptrdiff_t first,
                                const std::byte* const* pixel, const std::byte* weights,
                                NextPanel& next_panel) {
    constexpr int kDown = (kRows + 1) / 2, kAcross = 2 * kVectors;
    I32 blocks[kDown][kAcross];
    TWITE_UNROLL for (int c = 0; c < kAcross; ++c) {
      const I32 biases = I32(splat(load<uint64_t>(task.panel + c * 8)));
      TWITE_UNROLL for (int d = 0; d < kDown; ++d) blocks[d][c] = biases;
    }
    // With an odd number of pixels, the last is taken twice.
    const auto lower = [&](int d) TWITE_INLINE_LAMBDA { return pixel[min(2 * d + 1, kRows - 1)]; };
    const auto packed = [&](int c) TWITE_INLINE_LAMBDA { return load<U32>(weights + c * kBytes); };

    const ptrdiff_t* run = task.run_offsets;
    do {
      ptrdiff_t k = *run;
      const ptrdiff_t end = k + 4 * task.run_words;
      U32 x[2][kDown];
      for (; k + kBytes <= end; k += kBytes) {
        TWITE_UNROLL for (int d = 0; d < kDown; ++d) {
          const U32 a = load<U32>(pixel[2 * d] + k), b = load<U32>(lower(d) + k);
          x[0][d] = low_halves(a, b);
          x[1][d] = high_halves(a, b);
        }
        TWITE_UNROLL for (int half = 0; half < 2; ++half, weights += kAcross * kBytes) {
          add(blocks, x[half], packed);
        }
        next_panel.prefetch(kLanes);
      }
      if (k + 8 <= end) {
        TWITE_UNROLL for (int d = 0; d < kDown; ++d) {
          x[0][d] = U32(Halves{load<uint64_t>(pixel[2 * d] + k), load<uint64_t>(lower(d) + k)});
        }
        add(blocks, x[0], packed);
        weights += kAcross * kBytes;
        k += 8;
      }
      if (k != end) {
        TWITE_UNROLL for (int d = 0; d < kDown; ++d) {
          x[0][d] = U32(Halves{load<uint32_t>(pixel[2 * d] + k), load<uint32_t>(lower(d) + k)});
        }
        add(blocks, x[0], [&](int c) TWITE_INLINE_LAMBDA {
          return U32(vmovl_u32(load<uint32x2_t>(weights + c * 8)));
        });
        weights += kVectors * kBytes;
      }
    } while (++run != task.run_offsets + task.runs);

    I32 sums[kRows][kVectors];
    TWITE_FOR_TILE(r, v) {
      const U32 a = U32(blocks[r / 2][2 * v]), b = U32(blocks[r / 2][2 * v + 1]);
      sums[r][v] = I32(r % 2 ? high_halves(a, b) : low_halves(a, b));
    }
    Quads::finish(sums, task, first);
  }

 private:
  using Halves = Vector<uint64_t>;

  TWITE_INLINE static U32 low_halves(U32 a, U32 b) { return U32(vzip1q_u64(Halves(a), Halves(b))); }
  TWITE_INLINE static U32 high_halves(U32 a, U32 b) {
    return U32(vzip2q_u64(Halves(a), Halves(b)));
  }

  template <int kDown, int kAcross, class WeightsOf>
  TWITE_INLINE static void add(I32 (&blocks)[kDown][kAcross], const U32 (&x)[kDown],
                               WeightsOf weights_of) {
    U32 next = weights_of(0);
    TWITE_UNROLL for (int c = 0; c < kAcross; ++c) {
      const U32 w = next;
      if (c + 1 < kAcross) next = weights_of(c + 1);
      hold_order();
      TWITE_UNROLL for (int d = 0; d < kDown; ++d) {
        if constexpr (Quads::kSignedWeights) {
          asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(blocks[d][c]) : "w"(x[d]), "w"(w));
        } else {
          asm("ummla %0.4s, %1.16b, %2.16b" : "+w"(blocks[d][c]) : "w"(x[d]), "w"(w));
        }
      }
      hold_order();
    }
  }
};

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
