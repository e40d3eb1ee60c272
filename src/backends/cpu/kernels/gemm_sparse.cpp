#include "backends/cpu/kernels/gemm_sparse.h"

#include "backends/cpu/kernels/gemm_float.h"

namespace twite::cpu {
namespace {

#ifdef __AVX2__
constexpr int kPanelVectors = kRegisters == 32 ? 3 : 2, kRowBytes = kPanelVectors * kBytes;
constexpr int kTileRows = kRegisters == 32 ? 7 : 6;
constexpr ptrdiff_t kStretch = kBytes == 64 ? 48 : 64;  // Makes about 24 KB of weights.

// Moves the lanes of x that `mask` picks to the front, and returns where they were.
#ifdef __AVX512F__
TWITE_INLINE I32 compress(F32& x, uint32_t mask) {
  const I32 lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  // Merging forms, since the zeroing ones wait on their destination on AMD.
  x = _mm512_mask_compress_ps(x, mask, x);
  return I32(_mm512_mask_compress_epi32(Bits(lanes), mask, Bits(lanes)));
}
#else
struct SetBits {
  constexpr SetBits() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int bit = 0, count = 0; bit < 8; ++bit) {
        if (mask >> bit & 1) of[mask][count++] = static_cast<uint8_t>(bit);
      }
    }
  }
  uint8_t of[256][8] = {};
};

TWITE_INLINE I32 compress(F32& x, uint32_t mask) {
  static constexpr SetBits kSetBits;
  const I32 lanes = load_as_i32(kSetBits.of[mask]);
  x = _mm256_permutevar8x32_ps(x, Bits(lanes));
  return lanes;
}
#endif

const float* run_of(const GemmTask& task, ptrdiff_t pixel, ptrdiff_t run) {
  return reinterpret_cast<const float*>(task.input + task.pixel_offsets[pixel] +
                                        task.run_offsets[run]);
}

// Calls visit(k, lanes) on each vector of a run, with a mask of those that are not zero in at least
// one of kRows pixels.
template <int kRows, class Visit>
TWITE_INLINE void scan(const GemmTask& task, ptrdiff_t first, ptrdiff_t run, Visit visit) {
  const float* x[kRows];
  TWITE_UNROLL for (int r = 0; r < kRows; ++r) x[r] = run_of(task, first + r, run);
  const auto step = [&](ptrdiff_t k, ptrdiff_t count) TWITE_INLINE_LAMBDA {
    I32 any{};
    TWITE_UNROLL for (int r = 0; r < kRows; ++r) any |= I32(load_first(x[r] + k, count));
    visit(k, nonzero_lanes(any));
  };
  const ptrdiff_t words = task.run_words;
  ptrdiff_t k = 0;
  for (; k + kLanes <= words; k += kLanes) step(k, kLanes);
  if (k < words) step(k, words - k);
}

template <int kRows, int kSamples>
float sampled_density(const GemmTask& task) {
  ptrdiff_t count = 0;
  for (int i = 0; i < kSamples; ++i) {
    scan<kRows>(task, (task.pixels - kRows) * (2 * i + 1) / (2 * kSamples), task.runs / 2,
                [&](ptrdiff_t /*k*/, uint32_t lanes) { count += __builtin_popcount(lanes); });
  }
  return static_cast<float>(count) / static_cast<float>(kSamples * task.run_words);
}

float density(const GemmTask& task, int rows) {
  return rows == 1 ? sampled_density<1, 4>(task) : sampled_density<kTileRows, 1>(task);
}

// Shares the pixels evenly among the fewest tiles, and calls visit<rows>(first) on each.
template <class Visit>
TWITE_INLINE void for_each_tile(ptrdiff_t pixels, Visit visit) {
  const ptrdiff_t shorter = (kTileRows - pixels % kTileRows) % kTileRows;
  ptrdiff_t first = 0;
  for (; first < shorter * (kTileRows - 1); first += kTileRows - 1)
    visit.template operator()<kTileRows - 1>(first);
  for (; first < pixels; first += kTileRows) visit.template operator()<kTileRows>(first);
}

void list_channels(const GemmTask& task, uint32_t* list) {
  uint32_t* end = list + 1;
  for_each_tile(task.pixels, [&]<int kRows>(ptrdiff_t first) TWITE_INLINE_LAMBDA {
    uint32_t* const count = end++;
    scan<kRows>(task, first, 0, [&](ptrdiff_t k, uint32_t lanes) TWITE_INLINE_LAMBDA {
      F32 unused{};
      store(end, (compress(unused, lanes) + static_cast<int32_t>(k)) * 4);
      end += __builtin_popcount(lanes);
    });
    *count = static_cast<uint32_t>(end - count - 1);
  });
  *list = static_cast<uint32_t>(end - list);
}

template <int kRows>
[[gnu::noinline]] void listed_tile(const GemmTask& task, ptrdiff_t first, const uint32_t* entry,
                                   const uint32_t* end, uintptr_t ahead, uintptr_t step) {
  constexpr int kVectors = kPanelVectors;
  F32 sums[kRows][kVectors];
  const std::byte* pixel[kRows];
  TWITE_FOR_TILE(r, v) {
    sums[r][v] = load<F32>(task.panel + v * kBytes);
    pixel[r] = reinterpret_cast<const std::byte*>(run_of(task, first + r, 0));
  }
  const std::byte* const weights = task.panel + kRowBytes;
  for (; entry != end; ++entry) {
    const size_t k = *entry;
    F32 w[kVectors];
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
      w[v] = load<F32>(weights + k * (kRowBytes / 4) + v * kBytes);
    }
    TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
      const F32 x = splat(load<float>(pixel[r] + k));
      TWITE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = fma(x, w[v], sums[r][v]);
    }
    __builtin_prefetch(reinterpret_cast<void*>(ahead += step), 0, 2);
  }
  FloatMath::finish(sums, task, first);
}

// Between them the tiles fetch the next panel. Nothing is read there, so it need not exist.
void multiply_listed(const GemmTask& task, const uint32_t* list) {
  const auto bytes = static_cast<uintptr_t>((1 + task.run_words) * kRowBytes);
  const uintptr_t next = reinterpret_cast<uintptr_t>(task.panel) + bytes, step = bytes / *list + 1;
  const uint32_t* end = list + 1;
  for_each_tile(task.pixels, [&]<int kRows>(ptrdiff_t first) TWITE_INLINE_LAMBDA {
    const uint32_t* const entries = end + 1;
    end = entries + *end;
    listed_tile<kRows>(task, first, entries, end, next + (entries - list) * step, step);
  });
}

void gather(const GemmTask& task, const Nonzeros& all) {
  const ptrdiff_t pixels = task.pixels, words = task.run_words,
                  room = pixels * kStretch + kGatherSlack;
  for (ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
    Nonzeros to = all;
    for (ptrdiff_t run = 0; run < task.runs; ++run) {
      const float* x = run_of(task, pixel, run);
      for (ptrdiff_t left = words; left > 0; left -= kStretch, x += kStretch) {
        size_t end = pixel ? to.ends[pixel - 1] : 0;
        I32 first_row{};
        const auto keep = [&](F32 v) TWITE_INLINE_LAMBDA {
          const uint32_t mask = nonzero_lanes(I32(v));
          store(to.rows + end, compress(v, mask) * kRowBytes + first_row);
          store(to.values + end, v);
          end += __builtin_popcount(mask);
          first_row += kLanes * kRowBytes;
        };
        const ptrdiff_t count = min(left, kStretch);
        ptrdiff_t k = 0;
        for (; k + kLanes <= count; k += kLanes) keep(load<F32>(x + k));
        if (k < count) keep(load_first(x + k, count - k));
        to.ends[pixel] = static_cast<uint32_t>(end);
        to = {to.values + room, to.rows + room, to.ends + pixels};
      }
    }
  }
}

template <int kPanels>
void multiply(const GemmTask& task, const Nonzeros& all, float* partial) {
  constexpr int kVectors = kPanels * kPanelVectors;
  const ptrdiff_t pixels = task.pixels, room = pixels * kStretch + kGatherSlack;
  const ptrdiff_t depth = task.runs * task.run_words, panel_bytes = (1 + depth) * kRowBytes;
  Nonzeros from = all;
  for (ptrdiff_t done = 0; done < depth;) {
    const ptrdiff_t count = min(kStretch, task.run_words - done % task.run_words);
    const std::byte* weights[kPanels];
    TWITE_UNROLL for (int p = 0; p < kPanels; ++p) {
      weights[p] = task.panel + p * panel_bytes + (1 + done) * kRowBytes;
    }
    const bool is_first = done == 0, is_last = (done += count) == depth;
    // The pixels share the fetching of the next stretch, which may lie past the weights.
    uintptr_t ahead = count * kRowBytes + (is_last ? (kPanels - 1) * panel_bytes : 0);
    const ptrdiff_t lines = (kStretch * kRowBytes / 64 + pixels - 1) / pixels;
    const uintptr_t stop = ahead + kStretch * kRowBytes;
    size_t i = 0;
    for (ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
      for (ptrdiff_t line = 0; line < lines && ahead < stop; ++line, ahead += 64) {
        TWITE_UNROLL for (int p = 0; p < kPanels; ++p) {
          __builtin_prefetch(
              reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(weights[p]) + ahead), 0, 2);
        }
      }
      F32 sums[1][kVectors];
      float* const held = partial + pixel * kVectors * kLanes;
      if (is_first) {
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[0][v] =
              load<F32>(weights[v / kPanelVectors] - kRowBytes + v % kPanelVectors * kBytes);
        }
      } else {
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) sums[0][v] = load<F32>(held + v * kLanes);
      }
      for (const size_t end = from.ends[pixel]; i < end; ++i) {
        const F32 x = splat(from.values[i]);
        const size_t row = from.rows[i];
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
          const std::byte* w = weights[v / kPanelVectors] + row + v % kPanelVectors * kBytes;
          sums[0][v] = fma(x, load<F32>(w), sums[0][v]);
        }
      }
      if (is_last) {
        FloatMath::finish(sums, task, pixel);
      } else {
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) store(held + v * kLanes, sums[0][v]);
      }
    }
    from = {from.values + room, from.rows + room, from.ends + pixels};
  }
}

constexpr SparseGemmKernels sparse_kernels() {
  SparseGemmKernels kernels{.width = kPanelVectors * kLanes,
                            .tile_rows = kTileRows,
                            .density = density,
                            .list = list_channels,
                            .multiply_listed = multiply_listed,
                            .stretch = kStretch,
                            .gather = gather};
#ifdef __AVX512F__
  kernels.min_panels = kernels.max_panels = 3;
  kernels.multiply[3] = multiply<3>;
#else
  kernels.min_panels = 4;
  kernels.max_panels = 6;
  kernels.multiply[4] = multiply<4>;
  kernels.multiply[5] = multiply<5>;
  kernels.multiply[6] = multiply<6>;
#endif
  return kernels;
}

constexpr SparseGemmKernels kKernels = sparse_kernels();
#else
constexpr SparseGemmKernels kKernels{};
#endif

}  // namespace

template <>
const SparseGemmKernels& table<SparseGemmKernels, kIsa>() {
  return kKernels;
}

}  // namespace twite::cpu
