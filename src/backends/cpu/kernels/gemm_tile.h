#pragma once

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/simd/quantize.h"

// The one register tile behind every matrix kernel. `Math` says what a word is and how it adds up.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

#define TWITE_FOR_TILE(r, v) \
  TWITE_UNROLL for (int r = 0; r < kRows; ++r) TWITE_UNROLL for (int v = 0; v < kVectors; ++v)

// What most kinds of Math share.
struct BasicMath {
  static constexpr bool kSignedInputs = DotInput(-1) < 0, kSignedWeights = true;
  static constexpr int kSumLanes = kLanes;
  static constexpr int kTermsPerWord = 1;  // The multiplies by lane that one word takes.

  TWITE_INLINE static const std::byte* start(const GemmTask& task, ptrdiff_t /*pixel*/) {
    return task.panel;
  }
};

// Weights stream in faster than the hardware prefetches them, so between them the tiles of one
// panel fetch the next. Nothing is read through this address, which may lie past the weights.
class NextPanel {
 public:
  // For tiles of this size, from pixel `first`.
  TWITE_INLINE NextPanel(const GemmTask& task, int rows, int vectors, ptrdiff_t first)
      : step_((static_cast<uint32_t>(vectors * kBytes * rows) - 1) /
                  static_cast<uint32_t>(task.pixels) +
              1),
        ahead_(reinterpret_cast<uintptr_t>(task.panel) +
               task.runs * task.run_words * (vectors * kBytes + first * step_ / rows)) {}

  // For each word of each tile.
  TWITE_INLINE void prefetch(int words = 1) {
    __builtin_prefetch(reinterpret_cast<void*>(ahead_ += words * step_), 0, 2);
  }

 private:
  uintptr_t step_, ahead_;
};

// The compiler moves no instruction across this.
TWITE_INLINE void hold_order() { asm volatile(""); }

// Adds the products of one word of each pixel, which is broadcast, and moves on in the weights.
template <class Math, int kRows, int kVectors, class Sum>
TWITE_INLINE void add_broadcast(Sum (&sums)[kRows][kVectors], const std::byte* const* pixel,
                                ptrdiff_t k, const std::byte*& weights) {
  Sum w[kVectors];
  TWITE_UNROLL for (int v = 0; v < kVectors; ++v) w[v] = load<Sum>(weights + v * kBytes);
  TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
    const Sum x = splat(load<typename Math::Scalar>(pixel[r] + k));
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Math::add(sums[r][v], x, w[v]);
  }
  weights += kVectors * kBytes;
}

// The same for one word or four, which stay in a register while each is multiplied by lane. Each
// vector of weights is loaded one turn ahead, since an in-order core would wait for it.
template <class Math, int kWords, int kRows, int kVectors, class Sum>
TWITE_INLINE void add_by_lane(Sum (&sums)[kRows][kVectors], const std::byte* const* pixel,
                              ptrdiff_t k, const std::byte*& weights) {
  using Weights = typename Math::Weights;
  constexpr int kTurns = kWords * Math::kTermsPerWord * kVectors;
  Weights next = load<Weights>(weights);
  U32 x[kRows];
  TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
    x[r] = kWords == 1 ? splat(load<uint32_t>(pixel[r] + k)) : load<U32>(pixel[r] + k);
  }
  for_each_constant<kTurns>([&]<int kTurn>() TWITE_INLINE_LAMBDA {
    const Weights w = next;
    if (kTurn + 1 < kTurns) next = load<Weights>(weights + (kTurn + 1) * sizeof w);
    hold_order();
    TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
      Sum& sum = sums[r][kTurn % kVectors];
      sum = Math::add(sum, Lane<kTurn / kVectors>{x[r]}, w);
    }
    hold_order();
  });
  weights += kTurns * sizeof(Weights);
}

// Adds the products of the words from offset `k` to `end` of each pixel. There is at least one.
template <class Math, int kRows, int kVectors, class Sum>
TWITE_INLINE void add_run(Sum (&sums)[kRows][kVectors], const std::byte* const* pixel, ptrdiff_t k,
                          ptrdiff_t end, const std::byte*& weights, NextPanel& next_panel) {
  if constexpr (kMultipliesByLane) {
    for (; k + kBytes <= end; k += kBytes) {
      add_by_lane<Math, kLanes>(sums, pixel, k, weights);
      if constexpr (kRows > 1) next_panel.prefetch(kLanes);
    }
    for (; k != end; k += 4) add_by_lane<Math, 1>(sums, pixel, k, weights);
  } else {
    do {
      add_broadcast<Math>(sums, pixel, k, weights);
      if constexpr (kRows > 1) next_panel.prefetch();
    } while ((k += 4) != end);
  }
}

// `tiles` tiles of kRows pixels by kVectors vectors of channels, from pixel `first`.
template <class Math, int kRows, int kVectors>
void run_tiles(const GemmTask& shared, ptrdiff_t first, ptrdiff_t tiles) {
  const typename Math::Task task = shared;
  NextPanel next_panel(task, kRows, kVectors * Math::kSumLanes / kLanes, first);
  for (; tiles > 0; --tiles, first += kRows) {
    const std::byte* pixel[kRows];
    TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
      pixel[r] = task.input + task.pixel_offsets[first + r];
    }
    const std::byte* weights = task.panel + Math::kHeaderRows * kVectors * Math::kSumLanes * 4;
    if constexpr (requires { Math::kHasOwnTile; }) {
      Math::template tile<kRows, kVectors>(task, first, pixel, weights, next_panel);
    } else {
      typename Math::Sum sums[kRows][kVectors];
      TWITE_FOR_TILE(r, v) {
        sums[r][v] = load<typename Math::Sum>(Math::start(task, first + r) + v * kBytes);
      }
      const ptrdiff_t* run = task.run_offsets;
      do {
        add_run<Math>(sums, pixel, *run, *run + 4 * task.run_words, weights, next_panel);
      } while (++run != task.run_offsets + task.runs);
      Math::finish(sums, task, first);
    }
  }
}

template <class Math, int kRows, int kVectors>
TWITE_INLINE void run_tiles_of_height(ptrdiff_t rows, const GemmTask& task, ptrdiff_t first,
                                      ptrdiff_t tiles) {
  if (rows == kRows) return run_tiles<Math, kRows, kVectors>(task, first, tiles);
  if constexpr (kRows > 1) run_tiles_of_height<Math, kRows - 1, kVectors>(rows, task, first, tiles);
}

// Shares the pixels evenly among the fewest tiles: a short last tile would wait on its own sums.
template <class Math, int kRows, int kVectors>
void run_panel(const GemmTask& task) {
  const ptrdiff_t tiles = (task.pixels + kRows - 1) / kRows;
  const ptrdiff_t rows = task.pixels / tiles, taller = task.pixels % tiles;
  if (taller) run_tiles_of_height<Math, kRows, kVectors>(rows + 1, task, 0, taller);
  run_tiles_of_height<Math, kRows, kVectors>(rows, task, taller * (rows + 1), tiles - taller);
}

template <int kRows, int kVectors, class V, class F>
TWITE_INLINE void store_tile(V (&sums)[kRows][kVectors], const GemmTask& task, ptrdiff_t first,
                             F f) {
  const ptrdiff_t stride = task.output_stride;
  std::byte* const output = task.output + first * stride;
  TWITE_FOR_TILE(r, v) store(output + r * stride + v * kBytes, f(sums[r][v], v));
}

// Calls step(to, from, n) on each row in pieces of kStep elements; the last may overlap the one
// before. `n` is less than kStep only when the whole row is.
template <int kStep, int kToSize, int kFromSize = 1, class Step>
TWITE_INLINE void for_each_piece(RowCopy rows, Step step) {
  for (; rows.rows > 0; --rows.rows, rows.to += rows.to_stride, rows.from += rows.from_stride) {
    const ptrdiff_t last = rows.count - kStep;
    for (ptrdiff_t i = 0; i < last; i += kStep)
      step(rows.to + i * kToSize, rows.from + i * kFromSize, kStep);
    last >= 0 ? step(rows.to + last * kToSize, rows.from + last * kFromSize, kStep)
              : step(rows.to, rows.from, rows.count);
  }
}

inline void copy_rows(const RowCopy& rows, uint8_t flip) {
  for_each_piece<kBytes, 1>(rows, [flip](std::byte* to, const std::byte* from, ptrdiff_t n) {
    if (n == kBytes) return store(to, load<U8>(from) ^ flip);
    flip ? store_bytes(to, load_bytes<U8>(from, n) ^ flip, n) : copy_short(to, from, n);
  });
}

inline void widen_rows(const RowCopy& rows, uint8_t flip, int16_t zero) {
  constexpr int kStep = kBytes / 2;
  for_each_piece<kStep, 2>(rows, [=](std::byte* to, const std::byte* from, ptrdiff_t n) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(from);
    if (n == kStep) return store(to, (load_as_i16(bytes) ^ flip) - zero);
    for (ptrdiff_t i = 0; i < n; ++i)
      store(to + 2 * i, static_cast<int16_t>((bytes[i] ^ flip) - zero));
  });
}

// For words of two 16-bit terms that are multiplied by lane: puts all of a row's first terms before
// its second ones.
template <int kWidth>
void split_pairs(std::byte* rows, ptrdiff_t runs, ptrdiff_t run_words) {
  for (ptrdiff_t left = runs * run_words; left > 0; --left, rows += kWidth * 4) {
    Vector<uint32_t, 4> words[kWidth / 4];
    __builtin_memcpy(words, rows, sizeof words);
    TWITE_UNROLL for (int i = 0; i < kWidth / 4; ++i) {
      store(rows + i * 8, __builtin_convertvector(words[i], Vector<uint16_t, 4>));
      store(rows + i * 8 + kWidth * 2,
            __builtin_convertvector(words[i] >> 16, Vector<uint16_t, 4>));
    }
  }
}

template <class Math, int kRows, int kVectors>
constexpr GemmTile make_tile() {
  GemmTile tile{kRows, kVectors, run_panel<Math, kRows, kVectors>};
  if constexpr (requires { &Math::template arrange<kVectors>; }) {
    tile.arrange = Math::template arrange<kVectors>;
  } else if constexpr (kMultipliesByLane && Math::kTermsPerWord == 2) {
    tile.arrange = split_pairs<kVectors * Math::kSumLanes>;
  }
  return tile;
}
template <class Math, int kRows, int kVectors>
constexpr GemmTile kTile = make_tile<Math, kRows, kVectors>();

// No tile has more than eight rows, since each needs a general register for its pointer.
template <class Math, class OneRowMath = Math>
constexpr GemmKernels gemm_kernels(void (*round)(const RowCopy&) = nullptr) {
  GemmKernels kernels{.name = Math::kName,
                      .word = Math::kWord,
                      .lanes = Math::kSumLanes,
                      .tiles = {kTile<Math, 8, 1>},
                      .one_row = kTile<OneRowMath, 1, 8>,
                      .signed_inputs = Math::kSignedInputs,
                      .signed_weights = Math::kSignedWeights,
                      .copy = copy_rows,
                      .widen = widen_rows,
                      .round = round};
  if constexpr (kMultipliesByLane) {
    // Each row has a register for its inputs, and the weights have two.
    kernels.best_vectors = 4;
    kernels.tiles[1] = kTile<Math, 8, 2>;
    kernels.tiles[2] = kTile<Math, 6, 3>;
    kernels.tiles[3] = kTile<Math, 6, 4>;
  } else if constexpr (kRegisters == 32) {
    kernels.best_vectors = 3;
    kernels.tiles[1] = kTile<Math, 8, 2>;
    kernels.tiles[2] = kTile<Math, 7 - Math::kTemporaries / 2, 3>;
    kernels.tiles[3] = kTile<Math, 6 - Math::kTemporaries, 4>;
  } else {
    // The registers left for rows of sums, after the weights and the broadcast input.
    constexpr auto rows = [](int vectors) {
      return (kRegisters - vectors - 1 - Math::kTemporaries) / vectors;
    };
    kernels.best_vectors = 2;
    kernels.tiles[1] = kTile<Math, rows(2), 2>;
    kernels.tiles[2] = kTile<Math, rows(3), 3>;
  }
  return kernels;
}

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
