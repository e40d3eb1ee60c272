#include "backends/cpu/kernels/compressed.h"

#include "backends/cpu/simd/vector.h"

namespace twite::cpu {
namespace {

constexpr int kVectors = kCompressedVectors, kWidth = kVectors * kLanes;

#define TWITE_FOR(i, count) TWITE_UNROLL for (int i = 0; i < (count); ++i)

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
    F32 sums[2][kVectors] = {};
    for (const float* const end = x + block; x != end; x += 2, codes += kWidth * kBits / 4) {
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(codes) + 2048));
      TWITE_FOR(v, kVectors) {
        const I32 both = load_as_i32(codes + v * kLanes);
        const F32 even = to_float(kBits == 8 ? both : I32(U32(both) << 28) >> 28);
        const F32 odd = to_float(kBits == 8 ? load_as_i32(codes + kWidth + v * kLanes) : both >> 4);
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
  for (ptrdiff_t row = 0; row + 1 < task.rows; row += 2) tile<kBits, 2>(task, row);
  if (task.rows % 2 != 0) tile<kBits, 1>(task, task.rows - 1);
}

}  // namespace

template <>
const CompressedKernels& table<CompressedKernels, kIsa>() {
  static constexpr CompressedKernels kTable{kLanes, multiply<8>, multiply<4>};
  return kTable;
}

}  // namespace twite::cpu
