#include "backends/cpu/kernels/int16.h"

#include "backends/cpu/kernels/depthwise_loops.h"
#include "backends/cpu/kernels/gemm_integer.h"

namespace twite::cpu {
namespace {

using Halves = Vector<int16_t, kLanes>;

struct Pairs {
  using Sum = I32;

  TWITE_INLINE static I32 add(I32 sum, I32 x, I32 w) { return dot_pairs(sum, I16(x), I16(w)); }
  TWITE_INLINE static Halves requantized(I32 sum, const std::byte* multipliers, ByteRange range) {
    const I32 rounded = round_to_int(to_float(sum) * load<F32>(multipliers));
    const I32 low = splat(range.low - range.zero_point),
              high = splat(range.high - range.zero_point);
    return __builtin_convertvector(clamp(rounded, low, high) + range.zero_point, Halves);
  }
};

struct GemmMath : PairMath {
  template <int kRows, int kVectors>
  TWITE_INLINE static void finish(I32 (&sums)[kRows][kVectors], const GemmTask& task,
                                  ptrdiff_t first) {
    TWITE_FOR_TILE(r, v) {
      store(task.output + (first + r) * task.output_stride + v * sizeof(Halves),
            Pairs::requantized(sums[r][v], task.panel + (kMultiplierRow * kVectors + v) * kBytes,
                               task.byte_range));
    }
  }
};

// Only for run_general.
#ifdef TWITE_NEON
class DepthwiseMath : public WidenedProducts {
 public:
  using Stored = int16_t;

  TWITE_INLINE explicit DepthwiseMath(const DepthwiseTask& task) : range_(task.byte_range) {}

  TWITE_INLINE static I16 single(const std::byte* from, ptrdiff_t count) {
    return load_first(reinterpret_cast<const int16_t*>(from), count);
  }
  TWITE_INLINE static I16 single_padding() { return I16{}; }

  TWITE_INLINE void finish(std::byte* to, const WideSum (&sums)[1], const std::byte* packed,
                           ptrdiff_t count) const {
    const Halves low = Pairs::requantized(sums[0].low, packed + 2 * kBytes, range_),
                 high = Pairs::requantized(sums[0].high, packed + 3 * kBytes, range_);
    store_first(reinterpret_cast<int16_t*>(to), vcombine_s16(low, high), count);
  }

 private:
  ByteRange range_;
};
#else
// One input is in the low half of each word.
class DepthwiseMath : public Pairs {
 public:
  using Stored = int16_t;
  using Words = I32;
  static constexpr Taps kTaps = Taps::kPair;
  static constexpr int kVectors = 1, kHeaderRows = 2;

  TWITE_INLINE explicit DepthwiseMath(const DepthwiseTask& task) : range_(task.byte_range) {}

  TWITE_INLINE static I32 single(const std::byte* from, ptrdiff_t count) {
    if (count == kLanes) return __builtin_convertvector(load<Halves>(from), I32);
    const I16 some = load_bytes<I16>(from, count * sizeof(Stored));
    return __builtin_convertvector(load<Halves>(&some), I32);
  }
  TWITE_INLINE static I32 single_padding() { return I32{}; }

  TWITE_INLINE void finish(std::byte* to, const I32 (&sums)[1], const std::byte* packed,
                           ptrdiff_t count) const {
    const Halves results = requantized(sums[0], packed + kBytes, range_);
    copy_short<sizeof results>(to, &results, count * sizeof(Stored));
  }

 private:
  ByteRange range_;
};
#endif

}  // namespace

// Integer sums need few accumulators, and short tiles keep this file quick to compile.
template <>
const Int16GemmKernels& table<Int16GemmKernels, kIsa>() {
  static constexpr Int16GemmKernels kTable{
      {.name = GemmMath::kName,
       .word = Word::kPair,
       .lanes = kLanes,
       .best_vectors = 2,
       .tiles = {kTile<GemmMath, 4, 1>, kTile<GemmMath, 4, 2>, kTile<GemmMath, 3, 3>},
       .one_row = kTile<GemmMath, 1, 8>,
       .copy = copy_rows}};
  return kTable;
}

template <>
const Int16DepthwiseKernels& table<Int16DepthwiseKernels, kIsa>() {
  static constexpr Int16DepthwiseKernels kTable{
      {kSumLanes<DepthwiseMath>, DepthwiseMath::kTaps, nullptr, 0, run_general<DepthwiseMath>}};
  return kTable;
}

}  // namespace twite::cpu
