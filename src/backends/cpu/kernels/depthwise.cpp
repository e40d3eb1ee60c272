#include "backends/cpu/kernels/depthwise_loops.h"

namespace twite::cpu {
namespace {

template <int kGroupVectors, int kOutputRows>
class FloatMath {
 public:
  using Stored = float;
  using Input = const std::byte*;  // Loaded when it is used.
  using Sum = F32;
  using Words = F32;
  static constexpr Taps kTaps = Taps::kFloat;
  static constexpr int kVectors = kGroupVectors, kRows = kOutputRows, kRowsPerWord = 1,
                       kHeaderRows = 1, kTemporaries = 5;

  TWITE_INLINE explicit FloatMath(const DepthwiseTask& task)
      : low_(splat(task.float_range.low)),
        high_(splat(task.float_range.high)),
        clamps_(task.float_range.low != -__builtin_inff() ||
                task.float_range.high != __builtin_inff()) {}

  TWITE_INLINE static Input input(const std::byte* from) { return from; }
  TWITE_INLINE static F32 word(const Input* rows, int /*count*/, int vector) {
    return load<F32>(rows[0] + vector * kBytes);
  }
  TWITE_INLINE static F32 single(const std::byte* from, ptrdiff_t count) {
    return load_first(reinterpret_cast<const float*>(from), count);
  }
  TWITE_INLINE static F32 single_padding() { return F32{}; }
  TWITE_INLINE static F32 add(F32 sum, F32 x, F32 w) { return accumulate(sum, x, w); }
  TWITE_INLINE void finish(std::byte* to, const F32 (&sums)[kVectors], const std::byte* /*packed*/,
                           ptrdiff_t count) const {
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
      F32 sum = sums[v];
      if (clamps_) {
        sum = clamp(sum, low_, high_);
        keep_in_order(sum);  // A branch, since clamping takes slots from the multiplies.
      }
      store_first(reinterpret_cast<float*>(to) + v * kLanes, sum, count);
    }
  }

 private:
  F32 low_, high_;
  bool clamps_;
};

// Stride 2 waits on the cache, so it takes whole lines where the vectors are shorter. At stride 1
// x86 gains more when a single vector's weights stay in registers. A vector of Arm's is only a
// quarter of a line, so it takes as many as the sums leave room for.
constexpr int widest_group(int size, int stride) {
  if (kIsArm) return size == 3 ? 4 : 2;
  return stride == 2 && kBytes < 64 ? 2 : 1;
}

template <int kVectors, int kRows, int kSize, int kStride>
constexpr SlidingKernel kernel() {
  if constexpr (kVectors > widest_group(kSize, kStride)) {
    return {};
  } else {
    return SlidingWindow<FloatMath<kVectors, kRows>, kSize, kStride>::kernel();
  }
}

template <int... kVectors>
constexpr SlidingKernel kFloatKernels[] = {
    kernel<kVectors, 1, 3, 1>()..., kernel<kVectors, 2, 3, 1>()..., kernel<kVectors, 1, 3, 2>()...,
    kernel<kVectors, 2, 3, 2>()..., kernel<kVectors, 1, 5, 1>()..., kernel<kVectors, 2, 5, 1>()...,
    kernel<kVectors, 1, 5, 2>()..., kernel<kVectors, 2, 5, 2>()...};

}  // namespace

template <>
const FloatDepthwiseKernels& table<FloatDepthwiseKernels, kIsa>() {
  static constexpr FloatDepthwiseKernels kTable{
      depthwise_kernels<FloatMath<1, 1>>(kFloatKernels<1, 2, 4>)};
  return kTable;
}

}  // namespace twite::cpu
