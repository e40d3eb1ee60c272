#include "backends/cpu/kernels/depthwise_loops.h"

namespace twite::cpu {
namespace {

template <int kGroupVectors, int kOutputRows>
class FloatMath {
 public:
  using Stored = float;
  using Input = const std::byte*;  // Loaded when it is used.
  using Sum = F32;
  static constexpr Word kWord = Word::kFloat;
  static constexpr int kVectors = kGroupVectors, kRows = kOutputRows, kRowsPerWord = 1,
                       kHeaderRows = 1;

  TWITE_INLINE explicit FloatMath(const DepthwiseTask& task)
      : low_(splat(task.float_range.low)), high_(splat(task.float_range.high)) {}

  TWITE_INLINE static Input input(const std::byte* from) { return from; }
  TWITE_INLINE static F32 word(const Input* rows, int /*count*/, int vector) {
    return load<F32>(rows[0] + vector * kBytes);
  }
  TWITE_INLINE static F32 single(const std::byte* from, ptrdiff_t count) {
    return load_first(reinterpret_cast<const float*>(from), count);
  }
  TWITE_INLINE static F32 single_padding() { return F32{}; }
  TWITE_INLINE static F32 add(F32 sum, F32 x, F32 w) { return fma(x, w, sum); }
  TWITE_INLINE void finish(std::byte* to, const F32 (&sums)[kVectors], const std::byte* /*packed*/,
                           ptrdiff_t count) const {
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
      store_first(reinterpret_cast<float*>(to) + v * kLanes, clamp(sums[v], low_, high_), count);
    }
  }

 private:
  F32 low_, high_;
};

// A group should fill a cache line, or each line would be fetched again for the next group.
constexpr DepthwiseKernels float_kernels() {
  if constexpr (kBytes == 64) {
    return depthwise_kernels<FloatMath<1, 1>, FloatMath<1, 2>>();
  } else {
    return depthwise_kernels<FloatMath<1, 1>, FloatMath<1, 2>, FloatMath<2, 1>, FloatMath<2, 2>>();
  }
}

}  // namespace

template <>
const FloatDepthwiseKernels& table<FloatDepthwiseKernels, kIsa>() {
  static constexpr FloatDepthwiseKernels kTable{float_kernels()};
  return kTable;
}

}  // namespace twite::cpu
