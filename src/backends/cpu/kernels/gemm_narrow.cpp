#include "backends/cpu/kernels/gemm_narrow.h"

#include "backends/cpu/kernels/gemm_integer.h"
#include "backends/cpu/simd/fold.h"

namespace twite::cpu {
namespace {

#ifdef __AVX2__
constexpr int kStartBytes = kStartVectors * kBytes;
constexpr int kGroupRows = 6, kGroupVectors = kRegisters == 32 ? 3 : 2;

TWITE_INLINE I32 add_halves(I32 sum, I16 v) { return dot_pairs(sum, v, splat<int16_t>(1)); }
TWITE_INLINE I16 add_wrapping(I16 a, I16 b) { return I16(U16(a) + U16(b)); }

struct NarrowMath : IntegerMath<Word::kQuad> {
  static constexpr int kTemporaries = 2;

  TWITE_INLINE static I32 add(I32 sum, I32 x, I32 w) {
    return add_halves(sum, dot_byte_pairs(U8(x), I8(w)));
  }
  TWITE_INLINE static const std::byte* start(const GemmTask& task, ptrdiff_t pixel) {
    return task.narrowing->starts + task.narrowing->start_offsets[pixel];
  }
};

// One pass over the list, with no branch that depends on the data.
template <int kVectors>
TWITE_INLINE void start_from_excess(const GemmTask& task) {
  const Narrowing n = *task.narrowing;
  const std::byte* const weights = task.panel + kIntegerHeaderRows * kVectors * kBytes;
  U32 bias[kVectors];
  I32 sums[kVectors] = {};
  TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
    bias[v] = load<U32>(task.panel + v * kBytes);
    store(n.starts + v * kBytes, bias[v]);
  }
  for (const Excess* e = n.excess; e != n.excess + n.excess_count; ++e) {
    const U8 above = U8(splat(e->above)), below = U8(splat(e->below));
    const I32 keep = splat(e->same_pixel);
    const std::byte* const row = weights + size_t{e->word} * kVectors * kBytes;
    std::byte* const start = n.starts + e->start;
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const I8 w = load<I8>(row + v * kBytes);
      sums[v] = add_halves(sums[v] & keep, dot_byte_pairs(above, w) - dot_byte_pairs(below, w));
      store(start + v * kBytes, U32(sums[v]) + bias[v]);
    }
  }
}

// Multiplies all that was cut, which includes the base, as a matrix of its own.
template <int kRows, int kVectors>
void start_from_cut(const GemmTask& task) {
  const Narrowing n = *task.narrowing;
  GemmTask cut = task;
  cut.input = n.cut;
  cut.input_sums = nullptr;
  cut.output = n.starts + n.start_offsets[0];
  cut.output_stride = kStartBytes;
  cut.kind = GemmOutput::kInt32;
  for (int v = 0; v < kVectors; ++v) {
    I32 bases{};
    for (ptrdiff_t word = 0; n.base && word < task.runs * task.run_words; ++word) {
      const auto w = load<I8>(task.panel + ((kIntegerHeaderRows + word) * kVectors + v) * kBytes);
      bases = add_halves(bases, dot_byte_pairs(splat(n.base), w));
    }
    const U32 start = load<U32>(task.panel + v * kBytes) - U32(bases);
    for (ptrdiff_t p = 0; p < task.pixels; ++p)
      store(cut.output + p * kStartBytes + v * kBytes, start);
  }
  run_panel<NarrowMath, kRows, kVectors>(cut);
}

// Sums in 16 bits may wrap on the way. Each group's starts from minus what the centre adds to it,
// which is given back to the bias.
void offset_groups(const GemmTask& task, I32 (&bias)[kGroupVectors]) {
  const U8 centre = splat(task.narrowing->centre);
  const std::byte* weights = task.panel + kIntegerHeaderRows * kGroupVectors * kBytes;
  std::byte* to = task.narrowing->group_sums;
  for (ptrdiff_t groups = task.runs * task.run_words / kGroupWords; groups > 0; --groups) {
    U16 sums[kGroupVectors] = {};
    TWITE_UNROLL for (int i = 0; i < kGroupWords * kGroupVectors; ++i, weights += kBytes) {
      const I16 products = dot_byte_pairs(centre, load<I8>(weights));
      sums[i % kGroupVectors] -= U16(products);
      bias[i % kGroupVectors] = add_halves(bias[i % kGroupVectors], products);
    }
    TWITE_UNROLL for (int v = 0; v < kGroupVectors; ++v, to += kBytes) store(to, sums[v]);
  }
}

// The first `pixels`, in whole tiles and as if none were risky.
template <bool kCentred>
void run_groups(const GemmTask& shared, ptrdiff_t pixels) {
  constexpr int kRows = kGroupRows, kVectors = kGroupVectors;
  const GemmTask task = shared;
  I32 bias[kVectors];
  TWITE_UNROLL for (int v = 0; v < kVectors; ++v) bias[v] = load<I32>(task.panel + v * kBytes);
  if constexpr (kCentred) offset_groups(shared, bias);
  NextPanel next_panel(task, kRows, kVectors, 0);
  for (ptrdiff_t first = 0; first < pixels; first += kRows) {
    I32 sums[kRows][kVectors];
    const std::byte* pixel[kRows];
    TWITE_FOR_TILE(r, v) {
      sums[r][v] = bias[v];
      pixel[r] = task.input + task.pixel_offsets[first + r];
    }
    const std::byte* weights = task.panel + kIntegerHeaderRows * kVectors * kBytes;
    const std::byte* offsets = task.narrowing->group_sums;
    const ptrdiff_t* run = task.run_offsets;
    do {
      ptrdiff_t k = *run;
      const ptrdiff_t end = k + 4 * task.run_words;
      do {
        I16 group[kRows][kVectors];
        TWITE_UNROLL for (int word = 0; word < kGroupWords; ++word) {
          I8 w[kVectors];
          TWITE_UNROLL for (int v = 0; v < kVectors; ++v, weights += kBytes) w[v] =
              load<I8>(weights);
          TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
            const U8 x = U8(splat(load<int32_t>(pixel[r] + k + 4 * word)));
            TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
              I16 sum = dot_byte_pairs(x, w[v]);
              if (word > 0) sum = add_wrapping(sum, group[r][v]);
              if (kCentred && word == 0) sum = add_wrapping(sum, load<I16>(offsets + v * kBytes));
              keep_in_order(sum);
              group[r][v] = sum;
              if (word + 1 < kGroupWords) continue;
              sums[r][v] = add_halves(sums[r][v], sum);
              asm("" : "+m"(sums[r][v]));  // The groups have the registers.
            }
          }
          next_panel.prefetch();
        }
        offsets += kVectors * kBytes;
      } while ((k += 4 * kGroupWords) != end);
    } while (++run != task.run_offsets + task.runs);
    NarrowMath::finish(sums, task, first);
  }
}

template <int kRows, int kVectors>
void run_narrow(const GemmTask& task) {
  const Narrowing& n = *task.narrowing;
  if (n.excess_count == Narrowing::kMany) {
    start_from_cut<kRows, kVectors>(task);
  } else {
    start_from_excess<kVectors>(task);
  }
  if constexpr (kVectors == kGroupVectors) {
    if (n.risky_count != Narrowing::kMany) {
      const ptrdiff_t rest = task.pixels % kGroupRows, whole = task.pixels - rest;
      n.centre ? run_groups<true>(task, whole) : run_groups<false>(task, whole);
      for (ptrdiff_t i = 0; i < n.risky_count; ++i)
        run_tiles<NarrowMath, 1, kVectors>(task, n.risky[i], 1);
      return run_tiles_of_height<NarrowMath, kRows, kVectors>(rest, task, whole, 1);
    }
  }
  run_panel<NarrowMath, kRows, kVectors>(task);
}

// Returns whether there is any excess.
bool split(const std::byte* input, ptrdiff_t bytes, const Narrowing& shared) {
  const Narrowing n = shared;
  const U8 base = splat(n.base);
  U8 any{};
  const auto piece = [&](ptrdiff_t i, U8 x) TWITE_INLINE_LAMBDA {
    const U8 raised = max(x, base) - base;
    const I16 too_large = dot_byte_pairs(raised, splat<int8_t>(1)) > 256;
    const U8 kept = min(raised, ~(U8(too_large) & 127)), cut = x - kept;
    store(n.kept + i, kept);
    store(n.cut + i, cut);
    any |= cut ^ base;
  };
  ptrdiff_t i = 0;
  for (; i + kBytes <= bytes; i += kBytes) piece(i, load<U8>(input + i));
  if (i < bytes) piece(i, load_bytes<U8>(input + i, bytes - i));
  return nonzero_lanes(I32(any)) != 0;
}

// Returns the length of the list.
ptrdiff_t list_excess(const GemmTask& shared, const Narrowing& narrowing) {
  const GemmTask task = shared;
  const Narrowing n = narrowing;
  Excess* next = n.excess;
  uint32_t start = kStartBytes;
  const uint32_t last_lanes = (2U << (task.run_words - 1) % kLanes) - 1;
  for (ptrdiff_t pixel = 0; pixel < task.pixels; ++pixel) {
    int32_t same_pixel = 0;
    for (ptrdiff_t run = 0; run < task.runs; ++run) {
      const std::byte* const words = n.cut + task.pixel_offsets[pixel] + task.run_offsets[run];
      for (ptrdiff_t first = 0; first < task.run_words; first += kLanes) {
        const I32 excess = I32(load<U8>(words + 4 * first) - n.base);
        uint32_t lanes = nonzero_lanes(excess);
        if (__builtin_expect(lanes == 0, true)) continue;
        if (next - n.excess + kLanes > n.capacity) return Narrowing::kMany;
        if (first + kLanes >= task.run_words) lanes &= last_lanes;
        for (; lanes; lanes &= lanes - 1) {
          const int lane = __builtin_ctz(lanes);
          const auto bytes = static_cast<uint32_t>(excess[lane]);
          const uint32_t signs = bytes >> 7 & 0x01010101, negative = signs * 255;
          start += ~same_pixel & kStartBytes;
          *next++ = {bytes & ~negative, (~bytes & negative) + signs, same_pixel,
                     static_cast<uint32_t>(run * task.run_words + first + lane), start};
          n.start_offsets[pixel] = start;
          same_pixel = -1;
        }
      }
    }
  }
  return next - n.excess;
}

// Returns the length of the list. Multiplying more than a sixth twice would undo the gain.
ptrdiff_t list_risky(const GemmTask& shared, const Narrowing& narrowing) {
  const GemmTask task = shared;
  const Narrowing n = narrowing;
  const I16 centre = splat<int16_t>(n.centre);
  ptrdiff_t count = 0;
  for (uint32_t pixel = 0; pixel < task.pixels - task.pixels % kGroupRows; ++pixel) {
    I32 fails = splat<int32_t>(n.start_offsets[pixel]);
    const int32_t* limits = n.limits;
    for (ptrdiff_t run = 0; run < task.runs; ++run) {
      const std::byte* const words = n.kept + task.pixel_offsets[pixel] + task.run_offsets[run];
      for (ptrdiff_t first = 0; first < task.run_words; first += kLanes, limits += kLanes) {
        const U8 x = load<U8>(words + 4 * first);
        const I16 low = I16(zip_low(x, U8{})) - centre, high = I16(zip_high(x, U8{})) - centre;
        const I32 squares = dot_pairs(dot_pairs(I32{}, low, low), high, high);
        const I32 swapped = swap_lanes<2>(squares, std::make_integer_sequence<int, kLanes>());
        fails |= squares + swapped > load<I32>(limits);
      }
    }
    n.risky[count] = pixel;
    count += nonzero_lanes(fails) != 0;
    if (6 * count > task.pixels) return Narrowing::kMany;
  }
  return count;
}

void narrow(GemmTask& task, ptrdiff_t bytes, Narrowing& n) {
  const bool any = split(task.input, bytes, n);
  task.input = n.kept;
  task.narrowing = &n;
  __builtin_memset(n.start_offsets, 0, task.pixels * sizeof(uint32_t));
  n.excess_count = any ? list_excess(task, n) : 0;
  for (uint32_t p = 0; n.excess_count == Narrowing::kMany && p < task.pixels; ++p)
    n.start_offsets[p] = (2 + p) * kStartBytes;
  n.risky_count = n.limits && task.pixels >= kGroupRows ? list_risky(task, n) : Narrowing::kMany;
}

// Without a centre no input is negative, so the positive and negative weights count separately.
// Squared lengths are in fours, rounded up, to fit 16 bits.
void limit(const std::byte* panel, ptrdiff_t runs, ptrdiff_t run_words, uint8_t centre,
           int32_t* limits) {
  const std::byte* weights = panel + kIntegerHeaderRows * kGroupVectors * kBytes;
  for (; runs > 0; --runs, limits += (run_words + kLanes - 1) / kLanes * kLanes) {
    for (ptrdiff_t first = 0; first < run_words; first += kGroupWords) {
      U16 positive[kGroupVectors] = {}, negative[kGroupVectors] = {}, longest{};
      TWITE_UNROLL for (int i = 0; i < kGroupWords * kGroupVectors; ++i, weights += kBytes) {
        const I8 w = load<I8>(weights);
        const U8 above = U8(max(w, I8{})), below = above - U8(w);
        positive[i % kGroupVectors] += (U16(dot_byte_pairs(above, w)) + 3) >> 2;
        negative[i % kGroupVectors] += (3 - U16(dot_byte_pairs(below, w))) >> 2;
      }
      TWITE_UNROLL for (int v = 0; v < kGroupVectors; ++v) {
        longest = max(longest, centre ? positive[v] + negative[v] : max(positive[v], negative[v]));
      }
      longest =
          U16(fold_lanes(I32(longest), [](I32 a, I32 b) { return I32(max(U16(a), U16(b))); }));
      const Vector<float, 4> lengths = __builtin_convertvector(
          (Vector<int32_t, 4>{longest[0], longest[1], longest[0], longest[1]} + 1),
          Vector<float, 4>);
      const auto allowed = __builtin_convertvector(16383.0f * 16383 / lengths, Vector<int32_t, 4>);
      store(limits + first, min(allowed, load<Vector<int32_t, 4>>(limits + first)));
    }
  }
}

#endif

}  // namespace

#ifdef __AVX2__
template <int kRows, int kVectors>
constexpr GemmTile kTile<NarrowMath, kRows, kVectors>{kRows, kVectors, run_narrow<kRows, kVectors>};
constexpr NarrowGemmKernels kKernels{gemm_kernels<NarrowMath>(), narrow, limit};
static_assert(kKernels.best_vectors == kGroupVectors);
#else
constexpr NarrowGemmKernels kKernels{};
#endif

template <>
const NarrowGemmKernels& table<NarrowGemmKernels, kIsa>() {
  return kKernels;
}

}  // namespace twite::cpu
