#include "backends/cpu/kernels/paired.h"

#include "backends/cpu/simd/fold.h"

namespace twite::cpu {
namespace {

constexpr int kRows = kRegisters / 4, kVectors = 2, kWidth = kVectors * kLanes;

#define TWITE_FOR(i, count) TWITE_UNROLL for (int i = 0; i < (count); ++i)

// The power of two at or below a magnitude, and whether scaling by it is safe.
TWITE_INLINE F32 binade(F32 x) { return F32(I32(x) & 0x7f800000); }
TWITE_INLINE I32 is_moderate(F32 x) { return (x > 0x1p-90f) & (x < 0x1p90f); }

// The geometric mean of the weights at one step of depth, which no scale of a column distorts.
float typical_weight(const float* row, ptrdiff_t count, ptrdiff_t stride) {
  constexpr int kSampledPanels = 8, kLimit = 30;
  I32 exponents{}, nonzero{};
  for (ptrdiff_t i = 0; i < count; i += (count + kSampledPanels - 1) / kSampledPanels) {
    TWITE_FOR(v, kVectors) {
      const I32 exponent = I32(abs(load<F32>(row + i * stride + v * kLanes))) >> 23;
      exponents += exponent;
      nonzero -= exponent != 0;
    }
  }
  const int mean = sum_lanes(exponents)[0] / max(sum_lanes(nonzero)[0], 1);
  return F32(splat(clamp(mean, 127 - kLimit, 127 + kLimit) << 23))[0];
}

void balance(float* panels, ptrdiff_t count, ptrdiff_t depth, float* factors) {
  const ptrdiff_t stride = (kPairedHeader + depth) * kWidth;
  for (ptrdiff_t k = 0; k < depth; ++k) {
    factors[k] = typical_weight(panels + (kPairedHeader + k) * kWidth, count, stride);
  }
  for (float* panel = panels; panel != panels + count * stride; panel += stride) {
    I32 is_plain{};
    for (float* column = panel; column != panel + kWidth; column += kLanes) {
      float* const weights = column + kPairedHeader * kWidth;
      const auto weight = [=](ptrdiff_t k) {
        return load<F32>(weights + k * kWidth) * (1 / factors[k]);
      };
      F32 total{}, start{};
      for (ptrdiff_t k = 0; k < depth; k += 2) total += abs(weight(k)) + abs(weight(k + 1));
      const F32 mean = total * (1.5f / static_cast<float>(depth));
      const F32 size = is_moderate(mean) ? binade(mean) : splat(1.0f), scale = 1.0f / size;
      I32 small{};
      for (ptrdiff_t k = 0; k < depth; k += 4) {
        F32 w[4];
        TWITE_FOR(i, 4) {
          store(weights + (k + i) * kWidth, w[i] = weight(k + i) * scale);
          small -= abs(w[i]) < 0.0625f;
        }
        start = fma(-w[0], w[1], start);
      }
      store(column + kPairedStart * kWidth, start);
      store(column + kPairedUnscale * kWidth, total == 0.0f ? total : size);
      // Inputs that a sparse column ignores would still leave their rounding errors in it.
      is_plain |=
          (total != 0.0f) & (~is_moderate(mean) | (small > static_cast<int32_t>(depth / 2)));
    }
    store(panel + kPairedIsPlain * kWidth, sum_lanes(is_plain));
  }
}

// A tile holds a vector of each row in turn. Its spare rows repeat the last.
void stage(const float* input, ptrdiff_t stride, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t depth,
           const float* factors, float* staged, PairedRow* terms) {
  for (ptrdiff_t first = 0; first < rows; first += kRows, staged += kRows * depth, terms += kRows) {
    F32 totals[kRows] = {}, starts[kRows] = {}, scales[kRows];
    const float* row[kRows];
    TWITE_FOR(r, kRows) row[r] = input + min(first + r, rows - 1) * stride;
    const auto copy = [&](ptrdiff_t k, ptrdiff_t count) TWITE_INLINE_LAMBDA {
      const F32 factor = load<F32>(factors + k);
      TWITE_FOR(r, kRows) {
        const F32 x = count > 0 ? load_first(row[r] + k, count) * factor : F32{};
        store(staged + k * kRows + r * kLanes, x);
        totals[r] += abs(x);
      }
    };
    ptrdiff_t k = 0;
    for (; k + kLanes <= columns; k += kLanes) copy(k, kLanes);
    for (; k < depth; k += kLanes) copy(k, columns - k);
    TWITE_FOR(r, kRows) {
      const F32 mean = sum_lanes(totals[r]) * (1.5f / static_cast<float>(depth));
      const F32 size = is_moderate(mean) ? binade(mean) : splat(1.0f);
      scales[r] = 1.0f / size;
      terms[r] = {0, mean[0] == 0 ? 0 : size[0], mean[0] != 0 && !is_moderate(mean)[0]};
    }
    for (float* x = staged; x != staged + kRows * depth; x += kRows * kLanes) {
      TWITE_FOR(r, kRows) {
        const F32 scaled = load<F32>(x + r * kLanes) * scales[r];
        store(x + r * kLanes, scaled);
        starts[r] = fma(scaled, swap_lanes<1>(scaled, std::make_integer_sequence<int, kLanes>()),
                        starts[r]);
      }
    }
    TWITE_FOR(r, kRows)
    terms[r].start = -sum_lanes(lane_indices<int32_t>() % 4 == 0 ? starts[r] : F32{})[0];
  }
}

// Fixes a value in a register and its place among the others, or GCC reorders them and spills.
TWITE_INLINE F32 pinned(F32 v) {
#ifdef __x86_64__
  asm volatile("" : "+v"(v));
#endif
  return v;
}

template <bool kPaired>
[[gnu::noinline]] void tile(const PairedTask& task, ptrdiff_t first, uintptr_t ahead,
                            uintptr_t step) {
  const PairedRow* const terms = task.terms + first;
  float* const output = task.output + first * task.output_stride;
  F32 sums[kRows][kVectors] = {};
  TWITE_FOR(r, kRows) TWITE_FOR(v, kVectors) {
    if (kPaired)
      sums[r][v] = load<F32>(task.panel + kPairedStart * kWidth + v * kLanes) + terms[r].start;
    __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(output) +
                                               4 * (r * task.output_stride + v * kLanes)));
  }
  const float* x = task.staged + first * task.depth;
  const float* weights = task.panel + kPairedHeader * kWidth;
  for (const float* const end = x + kRows * task.depth; x != end; x += kRows * kLanes) {
    TWITE_FOR(k, kLanes) {
      F32 w0[kVectors], w1[kVectors];
      if (kPaired && k % 4 == 1) continue;
      TWITE_FOR(v, kVectors) w0[v] = pinned(load<F32>(weights + k * kWidth + v * kLanes));
      if (kPaired && k % 4 == 0) {
        TWITE_FOR(v, kVectors) w1[v] = pinned(load<F32>(weights + (k + 1) * kWidth + v * kLanes));
        TWITE_FOR(r, kRows) {
          const F32 x0 = splat(x[r * kLanes + k]), x1 = splat(x[r * kLanes + k + 1]);
          TWITE_FOR(v, kVectors) sums[r][v] = pinned(fma(x0 + w1[v], x1 + w0[v], sums[r][v]));
        }
      } else {
        TWITE_FOR(r, kRows) {
          const F32 x0 = splat(x[r * kLanes + k]);
          TWITE_FOR(v, kVectors) sums[r][v] = pinned(fma(x0, w0[v], sums[r][v]));
        }
      }
    }
    weights += kLanes * kWidth;
    __builtin_prefetch(reinterpret_cast<void*>(ahead += step), 0, 2);
    __builtin_prefetch(reinterpret_cast<void*>(ahead += step), 0, 2);
  }
  const F32 low = splat(task.range.low), high = splat(task.range.high);
  const auto finish = [&](ptrdiff_t rows, ptrdiff_t channels) TWITE_INLINE_LAMBDA {
    const ptrdiff_t stride = task.output_stride, base_stride = task.accumulates ? stride : 0;
    const float* const base = task.accumulates ? output : task.panel + kPairedBias * kWidth;
    TWITE_FOR(v, kVectors) {
      const ptrdiff_t at = v * kLanes, count = channels - at;
      const F32 unscale = load<F32>(task.panel + kPairedUnscale * kWidth + at);
      TWITE_FOR(r, kRows) {
        if (r >= rows || count <= 0) break;
        const F32 y = fma(sums[r][v] * unscale, splat(terms[r].unscale),
                          load_first(base + r * base_stride + at, count));
        store_first(output + r * stride + at, clamp(y, low, high), count);
      }
    }
  };
  const bool whole = first + kRows <= task.rows && task.channels >= kWidth;
  whole ? finish(kRows, kWidth) : finish(task.rows - first, task.channels);
}

// Between them the tiles fetch the next panel. Nothing is read there, so it need not exist.
void multiply(const PairedTask& task) {
  const ptrdiff_t tiles = (task.rows + kRows - 1) / kRows,
                  bytes = (kPairedHeader + task.depth) * kWidth * 4;
  const ptrdiff_t fetches = 2 * task.depth / kLanes, step = bytes / (tiles * fetches) + 1;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(task.panel) + bytes;
  for (ptrdiff_t first = 0; first < task.rows; first += kRows, ahead += step * fetches) {
    bool is_plain = load<int32_t>(task.panel + kPairedIsPlain * kWidth) != 0;
    TWITE_FOR(r, kRows) is_plain |= task.terms[first + r].is_plain;
    is_plain ? tile<false>(task, first, ahead, step) : tile<true>(task, first, ahead, step);
  }
}

}  // namespace

template <>
const PairedKernels& table<PairedKernels, kIsa>() {
  static constexpr PairedKernels kTable{kLanes, kRows, balance, stage, multiply};
  return kTable;
}

}  // namespace twite::cpu
