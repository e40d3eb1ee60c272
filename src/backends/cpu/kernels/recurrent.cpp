#include "backends/cpu/kernels/recurrent.h"

#include "backends/cpu/simd/factors.h"
#include "backends/cpu/simd/math.h"

namespace twite::cpu {
namespace {

// A step waits for the one before, so these are made for latency: a ratio of polynomials, each
// evaluated in halves. They are within 4e-7 of tanh and of the sigmoid.
TWITE_INLINE F32 squash(F32 x) {
  x = clamp(x, splat(-9.0f), splat(9.0f));
  const F32 u = x * x, uu = u * u;
  const F32 above = fma(polynomial(u, 3.49559076e-3f, 2.06091227e-5f, 1.33547102e-8f), uu * x,
                        polynomial(u, 1.0f, 0.133810282f) * x);
  return above / fma(polynomial(u, 2.58769915e-2f, 3.28563881e-4f, 7.77657931e-7f), uu,
                     polynomial(u, 1.0f, 0.467143446f));
}
TWITE_INLINE F32 gate(F32 x) { return fma(squash(x * 0.5f), splat(0.5f), splat(0.5f)); }

// A cell takes the gates' shares from the input and from the hidden state, and gives the next one.
struct Lstm {
  static constexpr int kGates = 4;
  TWITE_INLINE static F32 next(const CellStep& step, const F32* p, const F32* q, ptrdiff_t at) {
    const F32 kept = gate(p[1] + q[1]) * load<F32>(step.cell + at);
    const F32 cell = clamp(fma(gate(p[0] + q[0]), squash(p[2] + q[2]), kept),
                           splat(step.cell_range.low), splat(step.cell_range.high));
    store(step.cell + at, cell);
    return gate(p[3] + q[3]) * squash(cell);
  }
};

struct Gru {
  static constexpr int kGates = 3;
  TWITE_INLINE static F32 next(const CellStep& step, const F32* p, const F32* q, ptrdiff_t at) {
    const F32 update = gate(p[0] + q[0]), fresh = squash(fma(gate(p[1] + q[1]), q[2], p[2]));
    return fma(1.0f - update, fresh, update * load<F32>(step.hidden + at));
  }
};

// One block of kRows sequences from `first`. A lone one keeps two sums a gate, to hide latency.
template <class Cell, int kRows>
TWITE_INLINE void advance(const CellStep& step, ptrdiff_t block, ptrdiff_t first) {
  constexpr int kGates = Cell::kGates, kSplit = kRows == 1 ? 2 : 1;
  const ptrdiff_t width = step.width, stride = step.padded_width;
  const float* weights = step.weights + block * (1 + width) * kGates * kLanes;
  const float* const hidden = step.hidden + first * stride;
  F32 sums[kRows * kSplit][kGates] = {};
  TWITE_UNROLL for (int g = 0; g < kGates; ++g, weights += kLanes) {
    TWITE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][g] = load<F32>(weights);
  }
  const auto add = [&]<int kSteps>(ptrdiff_t k) TWITE_INLINE_LAMBDA {
    Factors<kSteps> x[kRows];
    TWITE_UNROLL for (int r = 0; r < kRows; ++r) x[r] = Factors<kSteps>(hidden + r * stride + k);
    for_each_constant<kSteps>([&]<int kStep>() TWITE_INLINE_LAMBDA {
      TWITE_UNROLL for (int g = 0; g < kGates; ++g, weights += kLanes) {
        TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
          F32& sum = sums[r + kStep % kSplit][g];
          sum = fma(x[r].template at<kStep>(), load<F32>(weights), sum);
          if constexpr (kSteps > kSplit) keep_in_order(sum);
        }
      }
    });
  };
  constexpr int kTogether = kFactorsPerLoad > kSplit ? kFactorsPerLoad : kSplit;
  ptrdiff_t k = 0;
  for (; k + kTogether <= width; k += kTogether) add.template operator()<kTogether>(k);
  for (; kTogether > 1 && k < width; ++k) add.template operator()<1>(k);

  const ptrdiff_t unit = block * kLanes, count = width - unit;
  TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
    const ptrdiff_t row = first + r;
    F32 p[kGates];
    TWITE_UNROLL for (int g = 0; g < kGates; ++g) {
      p[g] = load_first(step.projected + (row * kGates + g) * width + unit, count);
      if constexpr (kSplit > 1) sums[0][g] += sums[1][g];
    }
    const F32 next = Cell::next(step, p, sums[r], row * stride + unit);
    store(step.next + row * stride + unit, next);
    store_first(step.output + row * width + unit, next, count);
  }
}

template <class Cell>
void advance_blocks(const CellStep& step, ptrdiff_t first_block, ptrdiff_t last_block) {
  constexpr int kRows = kRegisters == 32 ? 4 : 16 / (Cell::kGates + 2);
  for (ptrdiff_t block = first_block; block < last_block; ++block) {
    ptrdiff_t row = 0;
    for (; row + kRows <= step.sequences; row += kRows) advance<Cell, kRows>(step, block, row);
    for (; row < step.sequences; ++row) advance<Cell, 1>(step, block, row);
  }
}

}  // namespace

template <>
const RecurrentKernels& table<RecurrentKernels, kIsa>() {
  static constexpr RecurrentKernels kTable{kLanes, advance_blocks<Lstm>, advance_blocks<Gru>};
  return kTable;
}

}  // namespace twite::cpu
