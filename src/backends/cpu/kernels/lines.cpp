#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/simd/fold.h"
#include "backends/cpu/simd/math.h"

namespace twite::cpu {
namespace {

// Softmax over `vectors` vectors, `stride` apart: for each lane, or with kAcross over all of them.
// count(i) is the number of lanes that vector i has.
template <bool kAcross, class Count>
TWITE_INLINE void softmax_of(const float* from, float* to, ptrdiff_t vectors, ptrdiff_t stride,
                             Count count, float beta, bool is_log) {
  const F32 lowest = splat(-__builtin_inff());
  const auto input = [&](ptrdiff_t i) TWITE_INLINE_LAMBDA {
    return kAcross ? load_first_or(from + i * stride, count(i), lowest)
                   : load_first(from + i * stride, count(i));
  };
  F32 top = lowest;
  for (ptrdiff_t i = 0; i < vectors; ++i) top = max_number(input(i), top);
  if (kAcross) top = fold_lanes(top, [](F32 a, F32 b) { return max_number(a, b); });

  AccurateSum terms;
  F32 last{};  // Stays in a register, since loading a partial store would stall.
  for (ptrdiff_t i = 0; i < vectors; ++i) {
    const F32 exponent = (input(i) - top) * beta, term = exp(exponent);
    terms.add(term);
    last = is_log ? exponent : term;
    if (i + 1 < vectors) store_first(to + i * stride, last, count(kAcross ? 0 : i));
  }
  const F32 sum = kAcross ? sum_lanes(terms.value()) : terms.value();
  const F32 factor = is_log ? splat(1.0f) : 1.0f / sum, shift = is_log ? -log(sum) : F32{};
  for (ptrdiff_t i = 0; i < vectors; ++i) {
    const F32 x = i + 1 < vectors ? load_first(to + i * stride, count(i)) : last;
    store_first(to + i * stride, fma(x, factor, shift), count(i));
  }
}

void softmax_of_columns(const float* from, float* to, ptrdiff_t length, ptrdiff_t stride,
                        ptrdiff_t columns, float beta, bool is_log) {
  softmax_of<false>(from, to, length, stride, [=](ptrdiff_t) { return columns; }, beta, is_log);
}

void softmax(const Lines& lines, float beta, bool is_log) {
  const auto [input, output, outer, length, inner, columns] = lines;
  const auto* from = static_cast<const float*>(input);
  auto* to = static_cast<float*>(output);
  if (inner > 1) {
    for (ptrdiff_t o = 0; o < outer; ++o, from += length * inner, to += length * inner) {
      for (ptrdiff_t c = 0; c < columns; c += kLanes) {
        softmax_of_columns(from + c, to + c, length, inner, columns - c, beta, is_log);
      }
    }
  } else if (length < kLanes) {
    // Lines shorter than a vector are turned into columns, several blocks at a time.
    constexpr ptrdiff_t kBatch = 4 * kLanes;
    alignas(kBytes) float turned[kLanes][kBatch] = {};
    for (ptrdiff_t o = 0; o < outer; o += kBatch, from += kBatch * length, to += kBatch * length) {
      const ptrdiff_t count = min(kBatch, outer - o);
      for (ptrdiff_t i = 0; i < length; ++i) {
        for (ptrdiff_t c = 0; c < count; ++c) turned[i][c] = from[c * length + i];
      }
      for (ptrdiff_t c = 0; c < count; c += kLanes) {
        softmax_of_columns(&turned[0][c], &turned[0][c], length, kBatch, kLanes, beta, is_log);
      }
      for (ptrdiff_t i = 0; i < length; ++i) {
        for (ptrdiff_t c = 0; c < count; ++c) to[c * length + i] = turned[i][c];
      }
    }
  } else {
    const auto count = [total = length](ptrdiff_t i) { return total - i * kLanes; };
    for (ptrdiff_t o = 0; o < outer; ++o, from += length, to += length) {
      softmax_of<true>(from, to, (length + kLanes - 1) / kLanes, kLanes, count, beta, is_log);
    }
  }
}

constexpr int32_t kHighest = 0x7fffffff;

// Integers that grow towards the element wanted. NaN beats every number.
TWITE_INLINE I32 keys(const float* from, ptrdiff_t count, const ArgOptions& options) {
  const F32 x = load_first(from, count);
  const I32 bits = I32(x + 0.0f);  // Makes the two zeros one.
  const I32 ordered = bits ^ ((bits >> 31) & kHighest);
  // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
  return x == x ? ordered ^ (options.largest ? 0 : -1) : splat(kHighest);
}
TWITE_INLINE I32 keys(const uint8_t* from, ptrdiff_t count, const ArgOptions& options) {
  return load_first_as_i32(from, count) ^ (options.flip ^ (options.largest ? 0 : 255));
}

struct Leader {
  TWITE_INLINE void challenge(I32 other, I32 at, const ArgOptions& options) {
    position = other > key - (options.last_of_ties ? 1 : 0) ? at : position;
    key = max(key, other);
  }

  I32 key = splat(-kHighest), position{};
};

template <class T>
void arg_reduce(const Lines& lines, ArgOptions options) {
  const auto [input, output, outer, length, inner, columns] = lines;
  const auto put = [to = output, wide = options.wide](ptrdiff_t i, int32_t position) {
    wide ? void(static_cast<int64_t*>(to)[i] = position)
         : void(static_cast<int32_t*>(to)[i] = position);
  };
  const auto* from = static_cast<const T*>(input);
  const I32 lanes = lane_indices<int32_t>();
  for (ptrdiff_t o = 0; o < outer; ++o, from += length * inner) {
    for (ptrdiff_t c = 0; c < columns; c += kLanes) {
      Leader leader;
      if (inner > 1) {
        for (int32_t i = 0; i < length; ++i)
          leader.challenge(keys(from + i * inner + c, columns - c, options), splat(i), options);
        for (int i = 0; i < min<ptrdiff_t>(kLanes, columns - c); ++i)
          put(o * inner + c + i, leader.position[i]);
        continue;
      }
      if (length < kLanes) {
        leader = {lanes < static_cast<int32_t>(length) ? keys(from, length, options) : leader.key,
                  lanes};
      }
      for (ptrdiff_t i = 0; length >= kLanes && i < length; i += kLanes) {
        const auto start = static_cast<int32_t>(min(i, length - kLanes));
        leader.challenge(keys(from + start, kLanes, options), lanes + start, options);
      }
      const auto larger = [](I32 a, I32 b) { return max(a, b); };
      const int32_t reversal = options.last_of_ties ? 0 : -1;
      const I32 ranks = leader.key == fold_lanes(leader.key, larger) ? leader.position ^ reversal
                                                                     : splat(~kHighest);
      put(o, fold_lanes(ranks, larger)[0] ^ reversal);
    }
  }
}

}  // namespace

template <>
const LineKernels& table<LineKernels, kIsa>() {
  static constexpr LineKernels kTable{softmax, arg_reduce<float>, arg_reduce<uint8_t>};
  return kTable;
}

}  // namespace twite::cpu
