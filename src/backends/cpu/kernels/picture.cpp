#include "backends/cpu/kernels/picture.h"

#include <utility>

#include "backends/cpu/simd/quantize.h"
#include "backends/cpu/simd/wide.h"
#include "backends/cpu/simd/widening.h"

namespace twite::cpu {
namespace {

void blend_down(const uint8_t* from, ptrdiff_t pitch, const int16_t* weights, ptrdiff_t taps,
                int16_t* to, ptrdiff_t count) {
  for (ptrdiff_t i = 0; i < count && count < kBytes; ++i) {
    int32_t sum = kColumnHalf;
    for (ptrdiff_t t = 0; t < taps; ++t) sum += weights[t] * from[t * pitch + i];
    to[i] = static_cast<int16_t>(sum >> kColumnShift);
  }
  for (ptrdiff_t next = 0; next < count && count >= kBytes; next += kBytes) {
    const ptrdiff_t i = min(next, count - kBytes);
    const I32 half = splat(kColumnHalf);
    I32 sums[2][2] = {{half, half}, {half, half}};
    const auto add = [&](const uint8_t* a, const uint8_t* b, int32_t pair) TWITE_INLINE_LAMBDA {
      TWITE_UNROLL for (ptrdiff_t h = 0; h < 2; ++h) {
        add_weighted(sums[h], load_as_i16(a + h * kBytes / 2), load_as_i16(b + h * kBytes / 2),
                     pair);
      }
    };
    for (ptrdiff_t t = 0; t + 1 < taps; t += 2) {
      add(from + i + t * pitch, from + i + (t + 1) * pitch, load<int32_t>(weights + t));
    }
    if (taps % 2) add(from + i + (taps - 1) * pitch, from + i, weights[taps - 1]);
    TWITE_UNROLL for (ptrdiff_t h = 0; h < 2; ++h) {
      store(to + i + h * kBytes / 2,
            pack_i16(sums[h][0] >> kColumnShift, sums[h][1] >> kColumnShift));
    }
  }
}

template <class V, size_t... kIndex>
TWITE_INLINE auto concatenated(V a, V b, std::index_sequence<kIndex...> /*lanes*/) {
  return __builtin_shufflevector(a, b, kIndex...);
}

// A chunk in each 16-byte block, for every fourth output.
template <int kBlocks = kBytes / 16>
TWITE_INLINE auto load_chunks(const int16_t* row, const int32_t* firsts) {
  if constexpr (kBlocks == 1) {
    return load<Vector<int64_t, 2>>(row + *firsts);
  } else {
    return concatenated(load_chunks<kBlocks / 2>(row, firsts),
                        load_chunks<kBlocks / 2>(row, firsts + ptrdiff_t{2} * kBlocks),
                        std::make_index_sequence<size_t{2} * kBlocks>());
  }
}

// In each block, a0 + a1, a2 + a3, b0 + b1 and b2 + b3. Shuffles of floats take two sources.
template <size_t... kLane>
TWITE_INLINE I32 add_neighbours(I32 a, I32 b, std::index_sequence<kLane...> /*lanes*/) {
  constexpr auto kEven = [](size_t i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * kLanes; };
  return I32(__builtin_shufflevector(F32(a), F32(b), kEven(kLane)...)) +
         I32(__builtin_shufflevector(F32(a), F32(b), (kEven(kLane) + 1)...));
}

void blend_across(const int16_t* from, const RowTaps& shared, int32_t* to) {
  const RowTaps taps = shared;
  constexpr ptrdiff_t kQuarter = kTapGroup / 4 * kTapChunk;
  for (ptrdiff_t x = 0; x < taps.outputs; x += kLanes) {
    const int16_t* weights =
        taps.weights + (x / kTapGroup * kTapGroup * taps.chunks + x % kTapGroup / 4) * kTapChunk;
    I32 sums[4] = {};
    for (ptrdiff_t chunk = 0; chunk < taps.chunks; ++chunk, weights += 4 * kQuarter) {
      TWITE_UNROLL for (ptrdiff_t q = 0; q < 4; ++q) {
        const I16 samples = I16(load_chunks(from + chunk * kTapChunk, taps.firsts + x + q));
        sums[q] = dot_blocks(sums[q], samples, load<I16>(weights + q * kQuarter));
      }
    }
    constexpr std::make_index_sequence<kLanes> kEach;
    store(to + x, add_neighbours(add_neighbours(sums[0], sums[1], kEach),
                                 add_neighbours(sums[2], sums[3], kEach), kEach));
  }
}

// Calls write(x, values) for each four vectors of a row's results.
template <class Write>
TWITE_INLINE void shade(const ShadeTask& task, Write write) {
  const Shade shade = task.shade;
  for (ptrdiff_t x = 0; x < task.count; x += kBytes) {
    F32 values[4];
    TWITE_UNROLL for (F32& value : values) value = splat(shade.bias);
    for (ptrdiff_t k = 0; k < task.rows; ++k) {
      if (shade.weights[k] == 0) continue;
      const int32_t* sums = task.sums + k * task.stride + x;
      TWITE_UNROLL for (ptrdiff_t q = 0; q < 4; ++q) {
        values[q] += shade.weights[k] * to_float(load<I32>(sums + q * kLanes));
      }
    }
    TWITE_UNROLL for (F32& value : values) {
      value = (min_number(max_number(value, F32{}), splat(255.0f)) - shade.mean) * shade.factor;
    }
    write(x, values);
  }
}

void shade_f32(const ShadeTask& shared) {
  const ShadeTask task = shared;
  shade(task, [&](ptrdiff_t x, const F32* values) TWITE_INLINE_LAMBDA {
    TWITE_UNROLL for (int q = 0; q < 4; ++q, x += kLanes) {
      if (x < task.count)
        store_first(static_cast<float*>(task.output) + x, values[q], task.count - x);
    }
  });
}

void shade_f16(const ShadeTask& shared) {
  const ShadeTask task = shared;
  shade(task, [&](ptrdiff_t x, const F32* values) TWITE_INLINE_LAMBDA {
    TWITE_UNROLL for (int q = 0; q < 4; q += 2, x += kBytes / 2) {
      const auto bits = concatenated(to_halves(values[q]), to_halves(values[q + 1]),
                                     std::make_index_sequence<kBytes / 2>());
      if (x < task.count)
        store_first(static_cast<uint16_t*>(task.output) + x, bits, task.count - x);
    }
  });
}

void shade_bytes(const ShadeTask& shared) {
  const ShadeTask task = shared;
  const Quantizer quantize(task.range);
  shade(task, [&](ptrdiff_t x, const F32* v) TWITE_INLINE_LAMBDA {
    store_first(static_cast<uint8_t*>(task.output) + x, quantize(v[0], v[1], v[2], v[3]),
                task.count - x);
  });
}

// The compiler turns a loop over this many pixels into shuffles.
constexpr ptrdiff_t kBlock = kBytes;

template <int kChannels>
void split_as(const int16_t* from, int16_t* to, ptrdiff_t stride, ptrdiff_t count) {
  for (ptrdiff_t x = 0; x < count; x += kBlock, from += kBlock * kChannels) {
    alignas(kBytes) int16_t rows[kChannels][kBlock];
    for (ptrdiff_t i = 0; i < kBlock; ++i) {
      TWITE_UNROLL for (int c = 0; c < kChannels; ++c) rows[c][i] = from[i * kChannels + c];
    }
    TWITE_UNROLL for (int c = 0; c < kChannels; ++c) {
      store(to + c * stride + x, load<I16>(rows[c]));
      store(to + c * stride + x + kBlock / 2, load<I16>(rows[c] + kBlock / 2));
    }
  }
}

template <class T, int kChannels>
void join_as(const void* __restrict from, ptrdiff_t stride, void* __restrict to, ptrdiff_t count) {
  const auto pixel = [=](ptrdiff_t x) TWITE_INLINE_LAMBDA {
    TWITE_UNROLL for (int c = 0; c < kChannels; ++c) {
      static_cast<T*>(to)[x * kChannels + c] = static_cast<const T*>(from)[c * stride + x];
    }
  };
  ptrdiff_t x = 0;
  for (; x + kBlock <= count; x += kBlock) {
    for (ptrdiff_t i = 0; i < kBlock; ++i) pixel(x + i);
  }
  for (; x < count; ++x) pixel(x);
}

void split(const int16_t* from, int channels, int16_t* to, ptrdiff_t stride, ptrdiff_t count) {
  constexpr decltype(&split_as<2>) kSplits[] = {split_as<2>, split_as<3>, split_as<4>};
  kSplits[channels - 2](from, to, stride, count);
}

void join(const void* from, ptrdiff_t stride, int channels, size_t element_size, void* to,
          ptrdiff_t count) {
  static constexpr decltype(&join_as<float, 3>) kJoins[][2] = {
      {join_as<uint8_t, 3>, join_as<uint8_t, 4>},
      {join_as<uint16_t, 3>, join_as<uint16_t, 4>},
      {join_as<float, 3>, join_as<float, 4>}};
  kJoins[element_size / 2][channels - 3](from, stride, to, count);
}

}  // namespace

template <>
const PictureKernels& table<PictureKernels, kIsa>() {
  static constexpr PictureKernels kTable{blend_down,  blend_across, shade_f32, shade_f16,
                                         shade_bytes, split,        join};
  return kTable;
}

}  // namespace twite::cpu
