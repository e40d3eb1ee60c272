#include "backends/cpu/kernels/attention.h"

#include "backends/cpu/simd/factors.h"
#include "backends/cpu/simd/math.h"

namespace twite::cpu {
namespace {

constexpr int kBlockVectors = 2, kBlock = kBlockVectors * kLanes;
constexpr int kKeyRows = kRegisters == 32 ? 8 : 6;

// Adds kSteps terms to each sum. `a` has rows `a_stride` apart or, with kTransposed, columns.
template <bool kTransposed, int kSteps, int kRows, int kVectors>
TWITE_INLINE void add_terms(F32 (&sums)[kRows][kVectors], const float*& a, ptrdiff_t a_stride,
                            const float*& b, ptrdiff_t b_stride) {
  constexpr int kRuns = kTransposed ? kSteps : kRows;
  using Run = Factors<kTransposed ? kRows : kSteps>;
  Run runs[kRuns];
  TWITE_UNROLL for (int i = 0; i < kRuns; ++i) runs[i] = Run(a + i * a_stride);
  for_each_constant<kSteps>([&]<int kStep>() TWITE_INLINE_LAMBDA {
    F32 w[kVectors];
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) w[v] = load<F32>(b + v * kLanes);
    for_each_constant<kRows>([&]<int kRow>() TWITE_INLINE_LAMBDA {
      constexpr int kRun = kTransposed ? kStep : kRow, kPlace = kTransposed ? kRow : kStep;
      const auto x = runs[kRun].template at<kPlace>();
      TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[kRow][v] = fma(x, w[v], sums[kRow][v]);
        if constexpr (kSteps > 1) keep_in_order(sums[kRow][v]);
      }
    });
    b += b_stride;
  });
  a += kSteps * (kTransposed ? a_stride : 1);
}

// Calls finish(row, vector, sum) on each sum over k of a[row, k] * b[k, vector].
template <bool kTransposed, int kRows, int kVectors, class Finish>
TWITE_INLINE void multiply(const float* a, ptrdiff_t a_stride, const float* b, ptrdiff_t b_stride,
                           ptrdiff_t depth, Finish finish) {
  constexpr int kSteps = kTransposed ? 1 : kFactorsPerLoad;
  F32 sums[kRows][kVectors] = {};
  for (; kSteps > 1 && depth >= kSteps; depth -= kSteps) {
    add_terms<kTransposed, kSteps>(sums, a, a_stride, b, b_stride);
  }
  if (kSteps == 1 || depth > 0) {
    do {
      add_terms<kTransposed, 1>(sums, a, a_stride, b, b_stride);
    } while (--depth > 0);
  }
  TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) finish(r, v, sums[r][v]);
  }
}

// Scores the keys from `first` on, and keeps each query's highest.
template <int kRows>
[[gnu::noinline]] void score(const AttentionBlock& shared, ptrdiff_t first, F32* highest) {
  const AttentionBlock task = shared;
  for (; first + kRows <= task.positions; first += kRows) {
    multiply<false, kRows, kBlockVectors>(
        task.keys + first * task.depth, task.depth, task.queries, kBlock, task.depth,
        [&](int r, int v, F32 sum) TWITE_INLINE_LAMBDA {
          float* const to = task.scores + (first + r) * kBlock + v * kLanes;
          const F32 bias =
              task.bias ? splat(task.bias[(first + r) * task.bias_stride]) : load<F32>(to);
          sum = fma(sum, splat(task.scale), bias);
          if (task.bias_hides) sum = bias == 0.0f ? sum : bias;
          store(to, sum);
          highest[v] = max_number(sum, highest[v]);
        });
  }
  if constexpr (kRows > 1) score<kRows / 2>(shared, first, highest);
}

// 2^x for x <= 0, within 3e-7 relative; zero below -126.5.
TWITE_INLINE F32 power_of_two(F32 x) {
  x = at_least(x, splat(-127.0f));
  const F32 magic = splat(0x1.8p23f + 127), shifted = x + magic;
  return F32(U32(shifted) << 23) * polynomial(x - (shifted - magic), 1.0f, 0.693146978f,
                                              0.240222421f, 0.0555073375f, 0.00967151329f,
                                              0.00132647265f);
}

// Mixes some columns of the values for some queries. A factor of zero gives zeros.
template <int kRows, int kVectors>
[[gnu::noinline]] void mix_tile(const AttentionBlock& task, ptrdiff_t query, ptrdiff_t first,
                                ptrdiff_t padded, const float* factors) {
  float* const output = task.output + query * task.output_stride + first;
  const ptrdiff_t stride = task.output_stride, rows = task.count - query,
                  columns = task.width - first;
  multiply<true, kRows, kVectors>(task.scores + query, kBlock, task.values + first, padded,
                                  task.positions, [=](int r, int v, F32 sum) TWITE_INLINE_LAMBDA {
                                    if (r >= rows) return;
                                    const F32 factor = splat(factors[query + r]);
                                    store_first(output + r * stride + v * kLanes,
                                                factor == 0.0f ? factor : sum * factor,
                                                columns - v * kLanes);
                                  });
}

// Mixes the columns from `first` on, for every query.
template <int kVectors>
void mix(const AttentionBlock& task, ptrdiff_t first, const float* factors) {
  constexpr int kRows = kRegisters == 32 || kVectors == 1 ? 8 : 12 / kVectors,
                kLastRows = (kBlock - 1) % kRows + 1;
  const ptrdiff_t padded = (task.width + kLanes - 1) / kLanes * kLanes;
  // One vector alone makes a slow tile, so four left over go as two and two.
  for (; first + kVectors * kLanes <= padded && (kVectors != 3 || padded - first != 4 * kLanes);
       first += kVectors * kLanes) {
    for (ptrdiff_t query = 0; query < task.count; query += kRows) {
      query + kRows <= kBlock ? mix_tile<kRows, kVectors>(task, query, first, padded, factors)
                              : mix_tile<kLastRows, kVectors>(task, query, first, padded, factors);
    }
  }
  if constexpr (kVectors > 1) mix<kVectors - 1>(task, first, factors);
}

void attend(const AttentionBlock& task) {
  F32 highest[kBlockVectors], sums[kBlockVectors] = {};
  for (F32& lanes : highest) lanes = splat(-__builtin_inff());
  score<kKeyRows>(task, 0, highest);
  float* const end = task.scores + task.positions * kBlock;
  for (float* row = task.scores; row != end; row += kBlock) {
    TWITE_UNROLL for (int v = 0; v < kBlockVectors; ++v) {
      const F32 weight = power_of_two((load<F32>(row + v * kLanes) - highest[v]) * 1.44269504f);
      store(row + v * kLanes, weight);
      sums[v] += weight;
    }
  }
  float factors[kBlock];
  for (int v = 0; v < kBlockVectors; ++v) {
    const F32 factor = 1.0f / sums[v];
    store(factors + v * kLanes, task.zero_if_nan ? max(factor, F32{}) : factor);
  }
  mix<3>(task, 0, factors);
}

}  // namespace

template <>
const AttentionKernels& table<AttentionKernels, kIsa>() {
  static constexpr AttentionKernels kTable{kLanes, kBlock, attend};
  return kTable;
}

}  // namespace twite::cpu
