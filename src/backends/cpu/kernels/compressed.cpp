#include "backends/cpu/kernels/compressed.h"

#include "backends/cpu/simd/dequantize.h"

namespace twite::cpu {
namespace {

constexpr int kVectors = kCompressedVectors, kWidth = kVectors * kLanes;

#define TWITE_FOR(i, count) TWITE_UNROLL for (int i = 0; i < (count); ++i)

// Vector `v` of an even row of codes, and of the odd row after it.
struct CodePair {
  F32 even, odd;
};

template <int kBits>
TWITE_INLINE CodePair decode(const int8_t* codes, int v) {
  if constexpr (kBytes == 16) {
    // A row is one load, whose quarters are in order. Arm's cores convert integers at a quarter of
    // the rate at which they zip and subtract.
    constexpr uint8_t kSign = 1 << (kBits - 1);
    const Centred centred({.flip = kSign, .zero = kSign, .multiplier = 1});
    const U8 both = load<U8>(codes);
    return {centred(kBits == 8 ? both : both & 15, v),
            centred(kBits == 8 ? load<U8>(codes + kWidth) : both >> 4, v)};
  }
  const I32 both = load_as_i32(codes + v * kLanes);
  return {to_float(kBits == 8 ? both : I32(U32(both) << 28) >> 28),
          to_float(kBits == 8 ? load_as_i32(codes + kWidth + v * kLanes) : both >> 4)};
}

// A lone row keeps two sums a vector, to hide latency.
template <int kBits, int kRows>
void tile(const CompressedTask& task, ptrdiff_t first) {
  const ptrdiff_t block = task.block, stride = task.blocks * (block + 1);
  const float* x = task.input + first * stride;
  const auto* header = reinterpret_cast<const float*>(task.panel);
  F32 totals[kRows][kVectors];
  TWITE_FOR(r, kRows) TWITE_FOR(v, kVectors) totals[r][v] = load<F32>(header + v * kLanes);
  header += kWidth;
  for (ptrdiff_t b = 0; b < task.blocks; ++b, ++x) {
    const auto* codes = reinterpret_cast<const int8_t*>(header + 2 * kWidth);
    F32 sums[kRows == 1 ? 2 : kRows][kVectors] = {};
    for (const float* const end = x + block; x != end; x += 2, codes += kWidth * kBits / 4) {
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(codes) + 2048));
      TWITE_FOR(v, kVectors) {
        const auto [even, odd] = decode<kBits>(codes, v);
        TWITE_FOR(r, kRows) {
          F32& other = sums[kRows == 1 ? 1 : r][v];
          sums[r][v] = fma(splat(x[r * stride]), even, sums[r][v]);
          other = fma(splat(x[r * stride + 1]), odd, other);
        }
      }
    }
    TWITE_FOR(r, kRows) TWITE_FOR(v, kVectors) {
      const F32 sum = kRows == 1 ? sums[0][v] + sums[1][v] : sums[r][v];
      const F32 offset = load<F32>(header + kWidth + v * kLanes);
      totals[r][v] =
          fma(sum, load<F32>(header + v * kLanes), fma(splat(x[r * stride]), offset, totals[r][v]));
    }
    header = reinterpret_cast<const float*>(codes);
  }
  TWITE_FOR(r, kRows) TWITE_FOR(v, kVectors) {
    if (v * kLanes >= task.channels) break;
    store_first(task.output + (first + r) * task.output_stride + v * kLanes,
                clamp(totals[r][v], splat(task.range.low), splat(task.range.high)),
                task.channels - v * kLanes);
  }
}

template <int kBits>
void multiply(const CompressedTask& task) {
  ptrdiff_t row = 0;
  if constexpr (kMultipliesByLane) {  // Decoding takes as long as multiplying three rows does.
    for (; row + 4 <= task.rows; row += 4) tile<kBits, 4>(task, row);
  }
  for (; row + 2 <= task.rows; row += 2) tile<kBits, 2>(task, row);
  if (row < task.rows) tile<kBits, 1>(task, row);
}

}  // namespace

template <>
const CompressedKernels& table<CompressedKernels, kIsa>() {
  static constexpr CompressedKernels kTable{kLanes, multiply<8>, multiply<4>};
  return kTable;
}

}  // namespace twite::cpu
