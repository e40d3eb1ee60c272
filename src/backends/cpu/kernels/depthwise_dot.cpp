#include "backends/cpu/kernels/depthwise_loops.h"

namespace twite::cpu {
namespace {

// Inputs have the sign of DotInput, and their zero point is left to the bias.
template <Taps kOfWord, int kGroupVectors>
class IntegerMath {
 public:
  using Stored = uint8_t;
  using Input = U8;
  using Sum = I32;
  using Words = I32;
  static constexpr Taps kTaps = kOfWord;
  static constexpr int kVectors = kGroupVectors, kRows = 1, kHeaderRows = 2, kTemporaries = 8;
  static constexpr int kRowsPerWord = kTaps == Taps::kQuad ? 4 : 2;

  TWITE_INLINE explicit IntegerMath(const DepthwiseTask& task)
      : quantize_(task.byte_range), padding_(task.padding) {}

  TWITE_INLINE U8 input(const std::byte* from) const {
    if constexpr (kVectors == 4) return load<U8>(from);
    return load_for_zips<kVectors>(from);
  }
  TWITE_INLINE U8 padding() const { return splat(padding_); }

  // One vector of words from up to `count` rows, the rest of a window of three or five. After its
  // last row, a quad has the middle one again, and a pair what follows in `rows`.
  TWITE_INLINE static I32 word(const U8* rows, int count, int vector) {
    const auto zip = [](auto a, auto b, bool high) {
      return high ? zip_high(a, b) : zip_low(a, b);
    };
    const int spare = kTaps == Taps::kPair || count == 3 ? 1 : -2;
    const auto pair = [&](int r) {
      return zip(rows[r], rows[r + 1 < count ? r + 1 : spare], vector / 2);
    };
    if constexpr (kTaps == Taps::kPair) return I32(zip(pair(0), U8{}, vector % 2));
    return I32(zip(I16(pair(0)), I16(pair(count > 2 ? 2 : 0)), vector % 2));
  }

  // The low half of each word is an input; the high half meets a zero weight.
  TWITE_INLINE I32 single(const std::byte* from, ptrdiff_t count) const {
    const auto* bytes = reinterpret_cast<const uint8_t*>(from);
    return load_first_as_i32(bytes, count);
  }
  TWITE_INLINE I32 single_padding() const { return splat<int32_t>(padding_); }

  TWITE_INLINE static I32 add(I32 sum, I32 x, I32 w) {
    if constexpr (kTaps == Taps::kPair) return dot_pairs(sum, I16(x), I16(w));
    return accumulate(sum, Vector<DotInput>(x), I8(w));
  }

  TWITE_INLINE void finish(std::byte* to, const I32 (&sums)[kVectors], const std::byte* packed,
                           ptrdiff_t count) const {
    F32 scaled[4];
    TWITE_UNROLL for (int i = 0; i < 4; ++i) {
      const int v = i % kVectors;
      scaled[i] = to_float(sums[v]) * load<F32>(packed + (kVectors + v) * kBytes);
    }
    const U8 bytes = quantize_.by_block(scaled[0], scaled[1], scaled[2], scaled[3]);
    if constexpr (kVectors == 4) return store(to, bytes);
    const U8 ordered = order_packed(bytes);
    if (count < kVectors * kLanes) return store_bytes(to, ordered, count);
    store(to, load<Vector<uint8_t, kVectors * kLanes>>(&ordered));
  }

 private:
  SumQuantizer quantize_;
  uint8_t padding_;
};

template <int kVectors>
using Pairs = IntegerMath<Taps::kPair, kVectors>;
template <int kVectors>
using Quads = IntegerMath<Taps::kQuad, kVectors>;

// Int16 also serves where quads exist, for groups with nine-bit weights outside the middle row.
#ifdef TWITE_NEON
class Widened : public WidenedProducts {
 public:
  using Stored = int8_t;
  using Input = I16;
  static constexpr int kRows = 1, kRowsPerWord = 1, kTemporaries = 9;

  TWITE_INLINE explicit Widened(const DepthwiseTask& task)
      : quantize_(task.byte_range), padding_(static_cast<int8_t>(task.padding)) {}

  TWITE_INLINE static I16 input(const std::byte* from) {
    return load_as_i16(reinterpret_cast<const int8_t*>(from));
  }
  TWITE_INLINE I16 padding() const { return splat(padding_); }
  TWITE_INLINE static I16 word(const I16* rows, int /*count*/, int /*vector*/) { return rows[0]; }

  TWITE_INLINE static I16 single(const std::byte* from, ptrdiff_t count) {
    return count == 2 * kLanes ? input(from)
                               : I16(vmovl_s8(vget_low_s8(load_bytes<I8>(from, count))));
  }
  TWITE_INLINE I16 single_padding() const { return padding(); }

  TWITE_INLINE void finish(std::byte* to, const WideSum (&sums)[1], const std::byte* packed,
                           ptrdiff_t count) const {
    const F32 low = to_float(sums[0].low) * load<F32>(packed + 2 * kBytes),
              high = to_float(sums[0].high) * load<F32>(packed + 3 * kBytes);
    const U8 bytes = quantize_(low, high, low, high);
    count == 2 * kLanes ? store(to, vget_low_u8(bytes)) : store_bytes(to, bytes, count);
  }

 private:
  SumQuantizer quantize_;
  int16_t padding_;
};

constexpr DepthwiseKernels integer_kernels() {
  if constexpr (kHasDotQuads) {
    return depthwise_kernels<Widened>(kSlidingKernels<Widened, Quads<2>, Quads<4>>);
  } else {
    return depthwise_kernels<Widened>(kSlidingKernels<Widened>);
  }
}
#else
constexpr DepthwiseKernels integer_kernels() {
  if constexpr (kHasDotQuads) {
    return depthwise_kernels<Pairs<1>>(
        kSlidingKernels<Pairs<1>, Pairs<2>, Pairs<4>, Quads<1>, Quads<2>, Quads<4>>);
  } else {
    return depthwise_kernels<Pairs<1>>(kSlidingKernels<Pairs<1>, Pairs<2>, Pairs<4>>);
  }
}
#endif

}  // namespace

template <>
const IntegerDepthwiseKernels& table<IntegerDepthwiseKernels, kIsa>() {
  static constexpr IntegerDepthwiseKernels kTable{integer_kernels(), {}, DotInput(-1) < 0};
  return kTable;
}

}  // namespace twite::cpu
