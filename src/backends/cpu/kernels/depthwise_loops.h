#pragma once

#include "backends/cpu/kernels/depthwise_sums.h"
#include "backends/cpu/simd/quantize.h"

// The loops of every depthwise kernel. `Math` says how inputs become words and how they add up.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Keeps GCC from seeing how an address moves. For Arm, it would step a pointer for every row and
// vector, and carry every weight round the loop, until it ran out of registers.
template <class T>
TWITE_INLINE void hide(T& address) {
  if constexpr (kIsArm) asm("" : "+r"(address));
}

// The channels of one sum, and the bytes of a group's bias and multipliers.
template <class Math>
constexpr int kSumLanes = sizeof(typename Math::Sum) / 4;
template <class Math>
constexpr int kHeaderBytes = Math::kHeaderRows * Math::kVectors * sizeof(typename Math::Sum);

// Walks along the row with one group of channels. Each input column is loaded once, and added to
// the sums of all the windows that are open over it.
template <class Math, int kSize, int kStride>
class SlidingWindow {
  using Sum = typename Math::Sum;
  using Input = typename Math::Input;
  using Words = typename Math::Words;
  static constexpr int kVectors = Math::kVectors, kRows = Math::kRows;
  static constexpr int kGroup = kVectors * kSumLanes<Math>;
  static constexpr int kGroupBytes = kGroup * sizeof(typename Math::Stored);
  static constexpr int kInputRows = (kRows - 1) * kStride + kSize;
  static constexpr int kOpen = (kSize + kStride - 1) / kStride;
  static constexpr int kWords = (kSize + Math::kRowsPerWord - 1) / Math::kRowsPerWord;
  static constexpr int kWeights = kSize * kWords * kVectors;
  // The last row of a window would fill half of each pair, so it takes two columns at a time: an
  // even one of the window, and the one before it.
  static constexpr bool kPairsColumns = Math::kTaps == Taps::kPair;
  static constexpr int kSumRegisters = kOpen * kRows * kGroup / kLanes;
  static constexpr bool kWeightsInRegisters =
      kWeights + kSumRegisters + (kIsArm ? Math::kTemporaries : 1) <= kRegisters;
  // Each step hands the sums on to the next window, and Arm's cores spend a multiply's slot on each
  // such move. After kOpen steps they are back where they began, so unrolling leaves none.
  static constexpr int kSteps = kIsArm && kSize == 3 ? kOpen : 1;

 public:
  static void run(const DepthwiseTask& shared) {
    const DepthwiseTask task = shared;  // Stores cannot alias a local.
    SlidingWindow window(task);
    const ptrdiff_t first = task.first_channel * sizeof(typename Math::Stored);
    const ptrdiff_t last = first + task.channels * sizeof(typename Math::Stored);
    for (ptrdiff_t group = first; group < last; group += kGroupBytes) {
      window.start_group(task, group);
      // A dilated window is a plain one over every `dilation`th pixel.
      for (ptrdiff_t phase = 0; phase < min(task.dilation, task.output_width); ++phase) {
        window.walk(task, group, phase);
      }
      window.packed_ += kHeaderBytes<Math> + kWeights * kBytes;
    }
  }

  static constexpr SlidingKernel kernel() {
    // A second row does not pay if its sums have no registers.
    if constexpr (kRows > 1 && kSumRegisters > kRegisters) {
      return {};
    } else {
      return {Math::kTaps, kSize, kStride, kRows, kGroup, run};
    }
  }

 private:
  TWITE_INLINE explicit SlidingWindow(const DepthwiseTask& task)
      : math_(task), packed_(task.weights) {}

  TWITE_INLINE Words packed_weight(int i) const {
    return load<Words>(packed_ + kHeaderBytes<Math> + i * kBytes);
  }

  TWITE_INLINE void start_group(const DepthwiseTask& task, ptrdiff_t group) {
    TWITE_UNROLL for (int r = 0; r < kInputRows; ++r) rows_[r] = task.rows[r] + group;
    if constexpr (kWeightsInRegisters) {
      TWITE_UNROLL for (int i = 0; i < kWeights; ++i) weights_[i] = packed_weight(i);
    }
  }

  TWITE_INLINE void walk(const DepthwiseTask& task, ptrdiff_t group, ptrdiff_t phase) {
    const ptrdiff_t step = task.dilation * task.pixel_bytes;
    const size_t row_bytes = task.input_width * task.pixel_bytes;
    ptrdiff_t from = (phase * kStride - task.before) * task.pixel_bytes;
    ptrdiff_t to = phase * task.pixel_bytes + group;
    const ptrdiff_t end = task.output_width * task.pixel_bytes;

    TWITE_UNROLL for (int i = 0; i < kOpen; ++i) open(i);
    TWITE_UNROLL for (int column = 0; column < kSize - kStride; ++column, from += step) {
      hide(from);
      add_column(column, from, static_cast<size_t>(from) < row_bytes);
    }
    // Ends one output in each row.
    const auto slide = [&]() TWITE_INLINE_LAMBDA {
      hide(to);
      TWITE_UNROLL for (int column = kSize - kStride; column < kSize; ++column, from += step) {
        hide(from);
        add_column(column, from, static_cast<size_t>(from) < row_bytes);
      }
      TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
        std::byte* output = task.outputs[r] + to;
        hide(output);
        math_.finish(output, sums_[0][r], packed_, kGroup);
        TWITE_UNROLL for (int i = 1; i < kOpen; ++i) {
          TWITE_UNROLL for (int v = 0; v < kVectors; ++v) sums_[i - 1][r][v] = sums_[i][r][v];
        }
      }
      open(kOpen - 1);
      if constexpr (Math::kTaps == Taps::kFloat && kStride == 1) {
        // The walk takes one cache line of each pixel, so it asks for the next group's as it goes.
        TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
          __builtin_prefetch(rows_[kInputRows - 1 - r] + from - step + kGroupBytes, 0, 2);
          __builtin_prefetch(task.outputs[r] + to + kGroupBytes, 1, 2);
        }
      }
    };
    do {
      slide();
      if constexpr (kSteps > 1) {
        if ((to += step) >= end) break;
        slide();
      }
      if constexpr (kSteps > 2) {
        if ((to += step) >= end) break;
        slide();
      }
    } while ((to += step) < end);
  }

  TWITE_INLINE void open(int window) {
    TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
      TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums_[window][r][v] = load<Sum>(packed_ + v * sizeof(Sum));
      }
    }
  }

  // `column` counts from the start of the oldest open window.
  TWITE_INLINE void add_column(int column, ptrdiff_t offset, bool inside) {
    hide(packed_);
    Input inputs[kInputRows + kPairsColumns];
    if (__builtin_expect(inside, true)) {
      TWITE_UNROLL for (int r = 0; r < kInputRows; ++r) inputs[r] = math_.input(rows_[r] + offset);
    } else if constexpr (Math::kTaps == Taps::kFloat) {
      return;
    } else {
      TWITE_UNROLL for (int r = 0; r < kInputRows; ++r) inputs[r] = math_.padding();
    }
    if constexpr (kPairsColumns) {
      inputs[kInputRows] = previous_;
      previous_ = inputs[kInputRows - 1];
    }
    TWITE_UNROLL for (int n = 0; n < kWords * kVectors; ++n) {
      // Arm has no operands in memory, so it ends one vector's column before it loads the next.
      const int k = kIsArm ? n % kWords : n / kVectors, v = kIsArm ? n / kWords : n % kVectors;
      const int top = k * Math::kRowsPerWord;
      TWITE_UNROLL for (int r = 0; r < kRows; ++r) {
        const Words word = Math::word(inputs + r * kStride + top, kSize - top, v);
        TWITE_UNROLL for (int i = 0; i <= column / kStride; ++i) {
          if (kPairsColumns && k == kWords - 1 && (column - i * kStride) % 2) continue;
          const int w = ((column - i * kStride) * kWords + k) * kVectors + v;
          sums_[i][r][v] =
              Math::add(sums_[i][r][v], word, kWeightsInRegisters ? weights_[w] : packed_weight(w));
          if constexpr (!kIsArm) keep_in_order(sums_[i][r][v]);
        }
      }
    }
  }

  Math math_;
  const std::byte* packed_;
  const std::byte* rows_[kInputRows];
  Words weights_[kWeightsInRegisters ? kWeights : 1];
  Input previous_{};  // The last row of the column before.
  Sum sums_[kOpen][kRows][kVectors];
};

// kPixels outputs from `x`, for `count` channels of one vector. With kInside, no tap is padding.
template <class Math, int kPixels, bool kInside>
TWITE_INLINE void sum_windows(const DepthwiseTask& task, const Math& math, const std::byte* packed,
                              ptrdiff_t group, ptrdiff_t count, ptrdiff_t x) {
  using Sum = typename Math::Sum;
  Sum sums[kPixels][1];
  TWITE_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][0] = load<Sum>(packed);
  const std::byte* weight = packed + kHeaderBytes<Math>;
  const ptrdiff_t step = task.stride * task.pixel_bytes;
  for (ptrdiff_t column = 0; column < task.width; ++column) {
    const ptrdiff_t position = x * task.stride + column * task.dilation - task.before;
    const bool inside = kInside || (position >= 0 && position < task.input_width);
    const ptrdiff_t offset = position * task.pixel_bytes + group;
    for (ptrdiff_t r = 0; r < task.height; ++r, weight += kBytes) {
      TWITE_UNROLL for (int p = 0; p < kPixels; ++p) {
        const auto word =
            inside ? math.single(task.rows[r] + offset + p * step, count) : math.single_padding();
        sums[p][0] = Math::add(sums[p][0], word, load<typename Math::Words>(weight));
      }
    }
  }
  TWITE_UNROLL for (int p = 0; p < kPixels; ++p) {
    math.finish(task.outputs[0] + (x + p) * task.pixel_bytes + group, sums[p], packed, count);
  }
}

template <class Math>
void run_general(const DepthwiseTask& shared) {
  constexpr int kPixels = 6, kGroup = kSumLanes<Math>;
  const DepthwiseTask task = shared;
  const Math math(task);
  const ptrdiff_t reach = (kPixels - 1) * task.stride + (task.width - 1) * task.dilation;
  const std::byte* packed = task.weights;
  for (ptrdiff_t done = 0; done < task.channels; done += kGroup) {
    const ptrdiff_t group = (task.first_channel + done) * sizeof(typename Math::Stored);
    const ptrdiff_t count = min<ptrdiff_t>(kGroup, task.channels - done);
    for (ptrdiff_t x = 0; x < task.output_width;) {
      const ptrdiff_t left = x * task.stride - task.before;
      if (count == kGroup && left >= 0 && left + reach < task.input_width &&
          x + kPixels <= task.output_width) {
        sum_windows<Math, kPixels, true>(task, math, packed, group, kGroup, x);
        x += kPixels;
      } else {
        sum_windows<Math, 1, false>(task, math, packed, group, count, x++);
      }
    }
    packed += kHeaderBytes<Math> + task.height * task.width * kBytes;
  }
}

template <class... Maths>
constexpr SlidingKernel kSlidingKernels[] = {
    SlidingWindow<Maths, 3, 1>::kernel()..., SlidingWindow<Maths, 3, 2>::kernel()...,
    SlidingWindow<Maths, 5, 1>::kernel()..., SlidingWindow<Maths, 5, 2>::kernel()...};

template <class General, int kCount>
constexpr DepthwiseKernels depthwise_kernels(const SlidingKernel (&sliding)[kCount]) {
  return {kSumLanes<General>, General::kTaps, sliding, kCount, run_general<General>};
}

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
