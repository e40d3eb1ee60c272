#include "backends/cpu/simd/fold.h"

#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/simd/int16.h"
#include "backends/cpu/simd/math.h"
#include "backends/cpu/simd/quantize.h"
#include "backends/cpu/simd/widening.h"

namespace twite::cpu {
namespace {

// An accumulator takes vectors of Stored, and gives a result for each lane or, with kAcross, for
// all of them together. Adding `neutral` changes nothing.

template <bool kMax>
struct FloatExtreme {
  using Stored = float;
  static constexpr int kTogether = 4;
  static constexpr float kNeutral = kMax ? -__builtin_inff() : __builtin_inff();

  TWITE_INLINE static float neutral(uint8_t /*flip*/) { return kNeutral; }
  TWITE_INLINE static F32 better(F32 a, F32 b) {
    return kMax ? max_or_nan(a, b) : min_or_nan(a, b);
  }
  TWITE_INLINE void add(F32 x, U8 /*flip*/) { best = better(x, best); }
  template <bool kAcross>
  TWITE_INLINE F32 result(const FoldTask& /*task*/, const FoldWindow& /*window*/) const {
    return kAcross ? fold_lanes(best, [](F32 a, F32 b) { return better(a, b); }) : best;
  }

  F32 best = splat(kNeutral);
};

template <bool kMax>
struct ByteExtreme {
  using Stored = uint8_t;
  static constexpr int kTogether = 2;
  static constexpr uint8_t kNeutral = kMax ? 0 : 255;

  TWITE_INLINE static uint8_t neutral(uint8_t flip) { return kNeutral ^ flip; }
  TWITE_INLINE static U8 better(U8 a, U8 b) { return kMax ? max(a, b) : min(a, b); }
  TWITE_INLINE void add(U8 x, U8 flip) { best = better(x ^ flip, best); }
  template <bool kAcross>
  TWITE_INLINE U8 result(const FoldTask& task, const FoldWindow& /*window*/) const {
    return (kAcross ? fold_lanes(best, [](U8 a, U8 b) { return better(a, b); }) : best) ^
           task.byte_input.flip;
  }

  U8 best = splat(kNeutral);
};

struct FloatSum {
  using Stored = float;
  static constexpr int kTogether = 4;

  TWITE_INLINE static float neutral(uint8_t /*flip*/) { return 0; }
  TWITE_INLINE void add(F32 x, U8 /*flip*/) { sum.add(x); }
  template <bool kAcross>
  TWITE_INLINE F32 result(const FoldTask& /*task*/, const FoldWindow& window) const {
    return (kAcross ? sum_lanes(sum.value()) : sum.value()) * window.factor;
  }

  AccurateSum sum;
};

struct ByteSum {
  using Stored = uint8_t;
  static constexpr int kTogether = 2;

  TWITE_INLINE static uint8_t neutral(uint8_t flip) { return flip; }
  TWITE_INLINE void add(U8 x, U8 flip) { add_quarters(sums, x ^ flip); }
  template <bool kAcross>
  TWITE_INLINE U8 result(const FoldTask& task, const FoldWindow& window) const {
    const auto zero = static_cast<int32_t>(task.byte_input.zero * window.rows * window.columns);
    const auto scaled = [&](int q) {
      return to_float((kAcross ? sum_lanes(sums[0] + sums[1] + sums[2] + sums[3]) : sums[q]) -
                      zero) *
             window.factor;
    };
    return Quantizer(task.byte_range).by_block(scaled(0), scaled(1), scaled(2), scaled(3));
  }

  I32 sums[4] = {};
};

template <bool kMax>
struct Int16Extreme {
  using Stored = int16_t;
  static constexpr int kTogether = 4;
  static constexpr int16_t kNeutral = kMax ? INT16_MIN : INT16_MAX;

  TWITE_INLINE static int16_t neutral(uint8_t /*flip*/) { return kNeutral; }
  TWITE_INLINE static I16 better(I16 a, I16 b) { return kMax ? max(a, b) : min(a, b); }
  TWITE_INLINE void add(I16 x, U8 /*flip*/) { best = better(x, best); }
  template <bool kAcross>
  TWITE_INLINE I16 result(const FoldTask& /*task*/, const FoldWindow& /*window*/) const {
    return kAcross ? fold_lanes(best, [](I16 a, I16 b) { return better(a, b); }) : best;
  }

  I16 best = splat(kNeutral);
};

struct Int16Sum {
  using Stored = int16_t;
  static constexpr int kTogether = 2;

  TWITE_INLINE static int16_t neutral(uint8_t /*flip*/) { return 0; }
  TWITE_INLINE void add(I16 x, U8 /*flip*/) { even += evens(x), odd += odds(x); }
  template <bool kAcross>
  TWITE_INLINE I16 result(const FoldTask& task, const FoldWindow& window) const {
    return quantized(to_float(kAcross ? sum_lanes(even + odd) : even) * window.factor,
                     to_float(odd) * window.factor, task.byte_range);
  }

  I32 even = {}, odd = {};
};

// kVectors vectors of `count` channels. The last is at `last`, where it may overlap the one before.
template <class Accumulator, int kVectors>
TWITE_INLINE void fold_channels(const FoldTask& task, const FoldWindow& window,
                                const std::byte* from, std::byte* to, ptrdiff_t count,
                                ptrdiff_t last) {
  using T = typename Accumulator::Stored;
  const auto at = [=](int v) { return v + 1 < kVectors ? v * kBytes : last; };
  const U8 flip = splat(task.byte_input.flip);
  Accumulator accumulators[kVectors];
  for (ptrdiff_t r = 0; r < window.rows; ++r, from += task.row_stride) {
    const std::byte* pixel = from;
    for (ptrdiff_t c = 0; c < window.columns; ++c, pixel += task.column_stride) {
      TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
        accumulators[v].add(load_first(reinterpret_cast<const T*>(pixel + at(v)), count), flip);
      }
    }
  }
  TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
    store_first(reinterpret_cast<T*>(to + at(v)),
                accumulators[v].template result<false>(task, window), count);
  }
}

// `bytes` of channels, in as few vectors as cover them.
template <class Accumulator, int kVectors>
TWITE_INLINE void fold_span(const FoldTask& task, const FoldWindow& window, const std::byte* from,
                            std::byte* to, ptrdiff_t bytes) {
  if (bytes > (kVectors - 1) * kBytes) {
    fold_channels<Accumulator, kVectors>(task, window, from, to, kBytes, bytes - kBytes);
  } else if constexpr (kVectors > 1) {
    fold_span<Accumulator, kVectors - 1>(task, window, from, to, bytes);
  }
}

// With one channel, vectors run along the window's rows.
template <class Accumulator>
TWITE_INLINE void fold_rows(const FoldTask& task, const FoldWindow& window, const std::byte* from,
                            std::byte* to) {
  using T = typename Accumulator::Stored;
  const U8 flip = splat(task.byte_input.flip);
  const Vector<T> neutral = splat(Accumulator::neutral(task.byte_input.flip));
  Accumulator accumulator;
  for (ptrdiff_t r = 0; r < window.rows; ++r, from += task.row_stride) {
    for (ptrdiff_t c = 0; c < window.columns; c += kBytes / sizeof(T)) {
      accumulator.add(
          load_first_or(reinterpret_cast<const T*>(from) + c, window.columns - c, neutral), flip);
    }
  }
  store<T>(to, accumulator.template result<true>(task, window)[0]);
}

template <class Accumulator>
void fold(const FoldTask& shared) {
  constexpr ptrdiff_t kSize = sizeof(typename Accumulator::Stored), kCount = kBytes / kSize;
  constexpr int kTogether = Accumulator::kTogether;
  const FoldTask task = shared;
  const std::byte* image =
      task.input + task.first_pixel / task.windows_per_image * task.image_stride;
  std::byte* to = task.output + task.first_pixel * task.output_stride;
  ptrdiff_t index = task.first_pixel % task.windows_per_image;
  for (ptrdiff_t p = 0; p < task.pixels; ++p, to += task.output_stride) {
    const FoldWindow window = task.windows[index];
    const std::byte* const from = image + window.offset;
    if (task.column_stride == kSize) {
      fold_rows<Accumulator>(task, window, from, to);
    } else if (task.channels < kCount) {
      fold_channels<Accumulator, 1>(task, window, from, to, task.channels, 0);
    } else {
      const ptrdiff_t bytes = task.channels * kSize;
      for (ptrdiff_t i = 0; i < bytes; i += kTogether * kBytes) {
        fold_span<Accumulator, kTogether>(task, window, from + i, to + i,
                                          min<ptrdiff_t>(bytes - i, kTogether * kBytes));
      }
    }
    if (++index == task.windows_per_image) {
      index = 0;
      image += task.image_stride;
    }
  }
}

}  // namespace

template <>
const FoldKernels& table<FoldKernels, kIsa>() {
  static constexpr FoldKernels kTable{
      {fold<FloatSum>, fold<FloatExtreme<false>>, fold<FloatExtreme<true>>},
      {fold<ByteSum>, fold<ByteExtreme<false>>, fold<ByteExtreme<true>>},
      {fold<Int16Sum>, fold<Int16Extreme<false>>, fold<Int16Extreme<true>>}};
  return kTable;
}

}  // namespace twite::cpu
